//! keepalived's version, and the behaviour that depends on it.

use std::fmt;
use std::str::FromStr;

/// A release of keepalived: major, minor, patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16, pub u16, pub u16);

impl Version {
    /// The newest release whose behaviour is modelled.
    pub(crate) const NEWEST: Self = Self(2, 4, 3);

    /// Whether a script's command goes to `sh -c` and not straight to `execve`.
    pub(crate) fn uses_shell(self) -> bool {
        self < Self(2, 0, 0)
    }

    /// Whether `script` goes through two quoting passes that know `'` and `\`.
    pub(crate) fn splits_with_quotes(self) -> bool {
        self >= Self(2, 0, 6)
    }

    /// Whether the parent reads the files once and keeps a copy for its children. The strict
    /// includes came with this.
    pub(crate) fn copies_config(self) -> bool {
        self >= Self(2, 2, 0)
    }

    /// Whether quotes are a part of an included file's name.
    pub(crate) fn keeps_include_quotes(self) -> bool {
        self >= Self(2, 1, 4)
    }

    /// Whether, where weights do not apply, scripts without one are discarded too.
    pub(crate) fn drops_every_script(self) -> bool {
        (Self(2, 1, 0)..Self(2, 2, 0)).contains(&self)
    }

    /// Whether `weight N reverse` is understood.
    pub(crate) fn reverses_weights(self) -> bool {
        self >= Self(2, 0, 18)
    }

    /// Whether a sync group of one instance is discarded.
    pub(crate) fn drops_lone_groups(self) -> bool {
        self < Self(2, 0, 0) || (Self(2, 1, 0)..=Self(2, 2, 2)).contains(&self)
    }

    /// Whether `vrrp_strict off` turns strict mode off. Before, it turned it on.
    pub(crate) fn can_turn_strict_off(self) -> bool {
        self >= Self(2, 3, 0)
    }

    /// Whether `vrrp_iptables` with no operand keeps keepalived from adding firewall rules.
    pub(crate) fn can_turn_firewall_off(self) -> bool {
        self < Self(2, 0, 11)
    }

    /// Whether a script is removed when its user cannot be found. Before, the default ran it.
    pub(crate) fn insists_on_user(self) -> bool {
        self >= Self(1, 3, 6)
    }

    /// Whether a reload forgets `script_user` until it reads that line again.
    pub(crate) fn forgets_user_at_reload(self) -> bool {
        self >= Self(2, 2, 5)
    }

    /// Whether links in a script's path are resolved at load, as the script's user.
    pub(crate) fn resolves_links(self) -> bool {
        self >= Self(1, 3, 6)
    }

    /// Whether `PATH` can be searched for a user other than root. From 2.2.5 the search gives up
    /// root before it sets its groups, and fails.
    pub(crate) fn searches_as_others(self) -> bool {
        self < Self(2, 2, 5)
    }

    /// Whether `argv[0]` stays as written when it is a link.
    pub(crate) fn keeps_script_name(self) -> bool {
        self >= Self(2, 3, 0)
    }

    /// The umask that scripts inherit unless one is configured.
    pub(crate) fn default_umask(self) -> u32 {
        match self {
            Self(2, 0, 9..=10) => 0o133,
            _ if self > Self(2, 0, 10) => 0o177,
            _ => 0,
        }
    }

    /// Whether each reason for discarding adverts is logged only once, until the state changes.
    pub(crate) fn logs_refusals_once(self) -> bool {
        self >= Self(2, 3, 3)
    }

    /// Whether a script with gid 0 keeps the daemon's supplementary groups.
    pub(crate) fn keeps_root_groups(self) -> bool {
        self < Self(2, 2, 5)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

impl FromStr for Version {
    type Err = &'static str;

    /// Reads `2.2.7`, `v2.2.7`, `2.2` or a package's `1:2.2.7-1`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.split_once(':').map_or(text, |(_epoch, rest)| rest);
        let text = text.strip_prefix('v').unwrap_or(text);
        let upstream = text.split(['-', '+', '~']).next().unwrap_or(text);
        let numbers: Result<Vec<u16>, _> = upstream.split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major, minor]) if major > 0 => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch]) if major > 0 => Ok(Self(major, minor, patch)),
            _ => Err("expected a version as `keepalived --version` prints it, such as 2.2.7"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_programs_and_packages_print_them() {
        for text in ["2.2.7", "v2.2.7", "1:2.2.7-1+b2"] {
            assert_eq!(text.parse(), Ok(Version(2, 2, 7)), "{text}");
        }
        assert_eq!("2.0".parse(), Ok(Version(2, 0, 0)));
        for text in ["", "2", "two", "2.2.7.1", "0.9.1", "2..7"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
