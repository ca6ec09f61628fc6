"""PAC-private answers (Zhu et al., arXiv 2601.14033). It knows no model: only votes."""
