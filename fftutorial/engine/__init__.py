"""How the work gets done quickly: stages, chunks, devices and replay. No idea of FF is here."""
