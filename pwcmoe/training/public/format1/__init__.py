"""The mask and the codebook of release 0.1, only for the private runs that it began.

A journal's weights mean something only in the whitened space that these made of the public text.
"""
