"""Bytes in, model out. The quirks of CCTools' engines and versions end here."""
