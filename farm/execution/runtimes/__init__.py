"""The agents that can work a case. Each is a function of a `Stage`."""
