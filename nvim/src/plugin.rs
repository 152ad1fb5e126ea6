//! The plugin's own files, so that the program can install the ones that fit it.

macro_rules! embedded {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../", $path))),)*]
    };
}

/// Each file of the plugin: its path in a package, and its text.
pub const PLUGIN_FILES: &[(&str, &str)] = embedded![
    "doc/selvage.txt",
    "doc/tags",
    "lua/selvage/apply.lua",
    "lua/selvage/auto.lua",
    "lua/selvage/buffers.lua",
    "lua/selvage/changes.lua",
    "lua/selvage/commands.lua",
    "lua/selvage/conflicts.lua",
    "lua/selvage/health.lua",
    "lua/selvage/init.lua",
    "lua/selvage/job.lua",
    "lua/selvage/lsp.lua",
    "lua/selvage/presence.lua",
    "lua/selvage/session.lua",
    "lua/selvage/settings.lua",
    "lua/selvage/state.lua",
    "lua/selvage/status.lua",
    "lua/selvage/tools.lua",
    "lua/selvage/ui.lua",
    "lua/selvage/write.lua",
    "plugin/selvage.lua",
];

#[cfg(test)]
mod tests {
    use super::PLUGIN_FILES;

    #[test]
    fn every_file_of_the_plugin_is_embedded() {
        let mut on_disk = Vec::new();
        for directory in ["doc", "lua/selvage", "plugin"] {
            let entries = std::fs::read_dir(format!("{}/{directory}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            on_disk
                .extend(entries.map(|entry| format!("{directory}/{}", entry.unwrap().file_name().display())));
        }
        on_disk.sort();
        assert_eq!(on_disk, PLUGIN_FILES.iter().map(|(path, _)| *path).collect::<Vec<_>>());
    }
}
