//! What a replay of the check shows.

rows! {}
