//! Findings about the control plane behind the check.
