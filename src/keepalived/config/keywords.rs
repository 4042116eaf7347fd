//! Which words keepalived knows in which block.
//!
//! Keywords that decide nothing here are accepted whatever the version, since vendors backport them.

use crate::format::suggest::nearest;

/// A block whose statements are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Block {
    Top,
    Global,
    Script,
    Instance,
    Group,
}

/// Blocks at the top level whose keywords are not checked.
pub(crate) const OTHER_BLOCKS: &str = "virtual_server virtual_server_group SSL static_ipaddress \
    static_routes static_rules garp_group track_group track_file vrrp_track_file \
    vrrp_track_process bfd_instance linkbeat_interfaces interface_up_down_delays";

/// Keywords whose loss changes whether a check runs or the VIP moves.
pub(super) const DECISIVE: &str = "vrrp_script vrrp_instance vrrp_sync_group track_script script \
    script_user enable_script_security user weight interval timeout rise fall priority virtual_ipaddress \
    virtual_router_id interface auth_hmac";

const TOP: &str = "global_defs vrrp_script vrrp_instance vrrp_sync_group net_namespace \
    net_namespace_ipvs namespace_with_ipsets instance use_pid_dir linkbeat_use_polling \
    child_wait_time";

const SCRIPT: &str = "script interval timeout weight rise fall user init_fail";

const TRACKING: &str = "track_script track_interface track_file track_process track_bfd notify \
    notify_master notify_backup notify_fault notify_stop notify_priority_changes smtp_alert";

const GROUP: &str = "group global_tracking sync_group_tracking_weight";

const INSTANCE: &str = "accept advert_int auth_hmac authentication check_unicast_src debug \
    dont_track_primary down_timer_adverts garp_extra_if garp_lower_prio_delay \
    garp_lower_prio_repeat garp_master_delay garp_master_refresh garp_master_refresh_repeat \
    garp_master_repeat higher_prio_send_advert interface kernel_rx_buf_size linkbeat_use_polling \
    lower_prio_no_advert lvs_sync_daemon_interface mcast_dst_ip mcast_src_ip native_ipv6 \
    no_accept no_virtual_ipaddress nopreempt notify_deleted notify_master_rx_lower_pri \
    old_unicast_checksum owner_ignore_adverts preempt preempt_delay priority promote_secondaries \
    skip_check_adv_addr state strict_mode thread_timer_expired timer_expired_backup track_src_ip \
    unicast_fault_no_peer unicast_peer unicast_src_ip unicast_ttl use_ipvlan use_vmac \
    use_vmac_addr v3_checksum_as_v2 version virtual_ipaddress virtual_ipaddress_excluded \
    virtual_router_id virtual_routes virtual_rules vmac_garp_intvl vmac_xmit_base vrf";

const GLOBAL: &str = "router_id script_user enable_script_security umask use_symlink_paths \
    notification_email notification_email_from default_interface dynamic_interfaces \
    config_save_dir data_use_instance disable_local_igmp fifo_write_vrrp_states_on_reload \
    include_check log_unknown_vrids max_auto_priority min_auto_priority_delay no_checker_emails \
    no_email_faults random_seed rs_init_notifies state_dump_file stats_dump_file \
    tmp_config_directory v3_checksum_as_v2 enable_traps enable_dbus";

/// Families of tuning keywords in `global_defs`, which are not listed one by one.
const GLOBAL_FAMILIES: &str = "vrrp_ lvs_ checker_ bfd_ smtp_ snmp_ enable_snmp_ dbus_ nftables \
    notify_fifo process_ reload_ startup_script shutdown_script vmac_ iproute_ json_";

impl Block {
    /// The keyword that opens it.
    pub(crate) fn keyword(self) -> Option<&'static str> {
        match self {
            Self::Top => None,
            Self::Global => Some("global_defs"),
            Self::Script => Some("vrrp_script"),
            Self::Instance => Some("vrrp_instance"),
            Self::Group => Some("vrrp_sync_group"),
        }
    }

    pub(crate) fn opened_by(word: &str) -> Option<Self> {
        let mut blocks = [Self::Global, Self::Script, Self::Instance, Self::Group].into_iter();
        blocks.find(|block| block.keyword() == Some(word))
    }

    pub(crate) fn knows(self, word: &str) -> bool {
        let in_family = || GLOBAL_FAMILIES.split(' ').any(|it| word.starts_with(it));
        let is_listed = |list| !word.is_empty() && listed(list, word).is_some();
        self.lists().into_iter().any(is_listed)
            || self == Self::Global && in_family() && !opens_top_block(word)
    }

    /// The keyword of this block that `word` was meant to be, and a value that sticks to it.
    pub(crate) fn meant(self, word: &str) -> Option<(&'static str, &str)> {
        if (self, word) == (Self::Script, "script_user") {
            return Some(("user", ""));
        }
        let is_in_name = |c: char| c.is_ascii_alphabetic() || c == '_';
        let (name, value) = match word.split_once(['=', ':', ' ']) {
            Some(parts) => parts,
            None => word.split_at(word.find(|c| !is_in_name(c)).unwrap_or(word.len())),
        };
        let keyword = match self.keywords().find(|keyword| *keyword == name) {
            None if !word.contains(['=', ':', ' ']) => {
                return Some((nearest(word, self.keywords())?, ""));
            }
            exact => exact.or_else(|| nearest(name, self.keywords()))?,
        };
        Some((keyword, value.trim()))
    }

    fn keywords(self) -> impl Iterator<Item = &'static str> {
        self.lists()
            .into_iter()
            .flat_map(str::split_ascii_whitespace)
    }

    fn lists(self) -> [&'static str; 2] {
        match self {
            Self::Top => [TOP, OTHER_BLOCKS],
            Self::Global => [GLOBAL, ""],
            Self::Script => [SCRIPT, ""],
            Self::Instance => [INSTANCE, TRACKING],
            Self::Group => [GROUP, TRACKING],
        }
    }
}

pub(crate) fn listed(list: &'static str, word: &str) -> Option<&'static str> {
    // Searching the whole list at once is several times faster for a word that it lacks.
    if !list.contains(word) {
        return None;
    }
    list.split(' ').find(|keyword| *keyword == word)
}

pub(crate) fn decisive(word: &str) -> Option<&'static str> {
    listed(DECISIVE, word)
}

/// Whether this word opens a block that can only be at the top level.
pub(crate) fn opens_top_block(word: &str) -> bool {
    Block::opened_by(word).is_some() || listed(OTHER_BLOCKS, word).is_some() && word != "track_file"
}
