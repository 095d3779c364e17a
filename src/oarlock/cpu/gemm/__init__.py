"""Matrix products: packing, the register tile, and epilogues."""
