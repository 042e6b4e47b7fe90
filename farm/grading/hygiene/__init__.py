"""The free lint. A hard flag blocks a pass, so each rule would rather miss than accuse."""
