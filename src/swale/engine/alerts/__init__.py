"""Alerts: noting their causes, holding back repeats, and delivering them."""
