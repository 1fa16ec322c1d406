"""RSS, Atom and JSON feeds as a source. Only `locations` can be imported without the extra."""
