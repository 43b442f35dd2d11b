"""Cases as files: TFLite models, saved cases and exports."""
