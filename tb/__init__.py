"""cocotb benches, and the one runner that starts them."""
