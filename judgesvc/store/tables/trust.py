"""Labels, validation runs and promotions."""
