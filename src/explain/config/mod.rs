//! Findings that follow from keepalived.conf and the files that it names.
