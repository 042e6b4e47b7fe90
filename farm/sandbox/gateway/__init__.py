"""The sandbox's only way out: to the configured model, and to the hosts that it was granted."""
