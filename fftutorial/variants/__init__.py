"""Other kinds of network, and the backprop baselines."""
