"""What several lessons share. No lesson imports another."""
