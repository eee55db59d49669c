"""The streaming half: waveforms in; lobes of flow, end-tidal readings and per-second values out."""
