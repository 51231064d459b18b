"""The pages: each handler reads through the client and fills a template."""
