"""A trial's side of the gateway: relays the agent's model calls, and records them."""
