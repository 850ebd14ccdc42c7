"""Production failures as regression tests: retain, promote, gate, brief."""
