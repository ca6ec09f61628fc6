"""`review`: what to label next, and what is amiss in the labels."""
