"""Any Python function of arrays as an operator of the engine."""
