//! What `init` printed.

pub struct Printed {
    pub block: String,
    pub remarks: String,
}

impl Printed {
    /// A keepalived.conf with both parts of the block where they belong.
    pub fn config(&self, priority: u8) -> String {
        let (script, tracking) = self.block.split_once("\n\n").unwrap();
        format!(
            "global_defs {{\n enable_script_security\n}}\n{script}\n\
             vrrp_instance api {{\n interface eth0\n virtual_router_id 51\n priority {priority}\n\
             virtual_ipaddress {{\n 192.0.2.100/24\n }}\n{tracking}}}\n"
        )
    }

    /// The indented lines of the remark that has `part` in it.
    #[track_caller]
    pub fn to_paste(&self, part: &str) -> String {
        let remark = self
            .remarks
            .split("note: ")
            .find(|remark| remark.contains(part));
        let remark = remark.unwrap_or_else(|| panic!("no {part} in\n{}", self.remarks));
        let lines = remark.lines().filter_map(|line| line.strip_prefix("    "));
        lines.map(|line| format!("{line}\n")).collect()
    }

    /// The options of the check, less those for its speed.
    pub fn options(&self) -> String {
        let command = self.block.split('"').nth(1).unwrap();
        let options = command.split_once(' ').unwrap().1;
        options.replace(" --retry --timeout 3500ms", "")
    }
}
