" Declares the commands, and starts the server with the first file. Neovim has a plugin of its own.
if exists('g:loaded_selvage') || has('nvim') || v:version < 900 || !has('job') || !has('textprop')
  finish
endif
let g:loaded_selvage = 1

command! -bar SelvageActivity call selvage#commands#activity()
command! -nargs=? SelvageChangeServer call selvage#commands#change_server(<q-args>)
command! -nargs=? -complete=customlist,selvage#commands#complete SelvageConflicts call selvage#decisions#conflicts(<q-args>)
command! -bar SelvageCopyInvite call selvage#commands#copy_invite()
command! -nargs=? -complete=customlist,selvage#commands#complete SelvageDiff call selvage#commands#diff(<q-args>)
command! -nargs=? SelvageDisplayName call selvage#commands#display_name(<q-args>)
command! -nargs=? -complete=customlist,selvage#commands#complete SelvageFetch call selvage#commands#fetch(<q-args>)
command! -nargs=? -complete=customlist,selvage#commands#complete SelvageFollow call selvage#commands#follow(<q-args>)
command! -nargs=? -complete=customlist,selvage#commands#complete SelvageGoTo call selvage#commands#go_to(<q-args>)
command! -nargs=? SelvageHost call selvage#commands#host(<q-args>)
command! -nargs=? SelvageJoin call selvage#commands#join(<q-args>)
command! -bar -bang SelvageLeave call selvage#commands#leave(<bang>0)
command! -nargs=? -complete=customlist,selvage#commands#complete SelvageOpen call selvage#commands#open(<q-args>)
command! -bar SelvagePeers call selvage#commands#peers()
command! -bar SelvageResume call selvage#commands#resume()
command! -nargs=? -complete=customlist,selvage#commands#complete SelvageReview call selvage#decisions#review(<q-args>)
command! -nargs=? -range -complete=customlist,selvage#commands#complete SelvageSay call selvage#commands#say(<q-args>, <range>, <line1>, <line2>)
command! -bar SelvageStopFollowing call selvage#presence#stop_following()

augroup selvage
  autocmd!
  autocmd BufReadPost,BufNewFile * call selvage#buffers#read(str2nr(expand('<abuf>')))
  autocmd VimEnter * if !empty($SELVAGE_INVITE) | call selvage#server#start() | endif
  " A link holds the room's keys, so it is taken off the command line before the history sees it.
  autocmd CmdlineLeave : if getcmdline() =~# '^[ :]*SelvageJ' | call selvage#commands#hide_link() | endif
augroup END
