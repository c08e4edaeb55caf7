"""What the process itself needs: terminal, log, memory, threads and output files."""
