"""The oracle. It judges from the commits, the attempts and the views that it is shown."""
