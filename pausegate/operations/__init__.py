"""What an operator needs: which runs are stuck, why, and how they go on."""
