"""What every other package uses: errors, settings, plug-ins, seeds, keys, folders, logging."""
