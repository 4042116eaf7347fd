//! The clients' path: endpoints, certificates and balancers.

rows! {}
