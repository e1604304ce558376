"""Who people are, which positions they hold, and the tokens that they call with."""
