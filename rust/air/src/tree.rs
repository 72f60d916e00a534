//! R code as a tree, under the ALCHEMY paper's node names.
