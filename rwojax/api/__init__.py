"""The public functions: settings in, result out."""
