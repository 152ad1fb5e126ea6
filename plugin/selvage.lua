-- The Neovim plugin is in nvim/. This lets a plugin manager be pointed at the repository itself.
local plugin = debug.getinfo(1, 'S').source:match('^@(.*)/plugin/selvage%.lua$') .. '/nvim'
vim.o.runtimepath = vim.o.runtimepath .. ',' .. plugin:gsub(',', '\\,')
dofile(plugin .. '/plugin/selvage.lua')
