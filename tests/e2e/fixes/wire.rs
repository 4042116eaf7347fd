//! The wire: adverts, peers and who holds the VIP.

rows! {}
