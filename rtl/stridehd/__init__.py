"""StrideHD: one file for each block of the paper's Figure 6."""
