" Other plugins' edits. A plugin makes them for the text as it was when it asked its language server
" or formatter, so the room's edits wait for the answer, and are then carried over it.

" ALE tells what it awaits. Of any other plugin, Vim knows only that one of its commands has run.
let s:ALE_SECONDS = 30.0
let s:COMMAND_SECONDS = 2.0
let s:SLOWEST_TOOL_SECONDS = 60.0

" The latest request: when it was made, how long the room's edits wait for it, and the buffers that
" have had the room's edits since.
let s:request = {}
" When each request that ALE awaits was first seen.
let s:ale_times = {}
" The buffers that ALE is fixing after a :write.
let s:saves = {}

function! selvage#tools#watch() abort
  augroup selvage_tools
    autocmd!
    autocmd CmdlineLeave :,@ call s:note_command()
    autocmd User ALEFixPre call s:take_over_saves()
    autocmd User ALEFixPost call s:finish_fixes()
  augroup END
endfunction

" Whether the room's edits must wait for some plugin's.
function! selvage#tools#is_awaited() abort
  call selvage#tools#look_at_ale()
  return !empty(s:request) && s:age() < s:request.patience || selvage#tools#is_ale_asking()
endfunction

" Whether ALE awaited an answer when it was last looked at.
function! selvage#tools#is_ale_asking() abort
  return !empty(filter(values(s:ale_times), {_, time -> reltimefloat(reltime(time)) < s:ALE_SECONDS}))
endfunction

function! selvage#tools#look_at_ale() abort
  let l:names = s:ale_requests()
  for l:answered in filter(keys(s:ale_times), {_, name -> index(l:names, name) < 0})
    call remove(s:ale_times, l:answered)
    " A code action may be a command, whose edit the server sends later.
    let s:request = l:answered =~# '^codefix' ? s:new_request(s:COMMAND_SECONDS) : empty(l:names) ? {} : s:request
  endfor
  for l:asked in filter(l:names, {_, name -> !has_key(s:ale_times, name)})
    let [s:ale_times[l:asked], s:request] = [reltime(), s:new_request(0)]
  endfor
endfunction

function! selvage#tools#note_room_edit(buffer) abort
  if !empty(s:request)
    let s:request.overtaken[a:buffer] = 1
  endif
endfunction

" Whether an edit that a plugin makes now may be meant for the text as it was before the room's edits.
function! selvage#tools#is_overtaken(buffer) abort
  return !empty(s:request) && has_key(s:request.overtaken, a:buffer) && s:age() < s:SLOWEST_TOOL_SECONDS
endfunction

" A buffer has changed: the answer has come, or the user has gone on without one.
function! selvage#tools#note_change(is_answer) abort
  if !empty(s:request) && (a:is_answer || s:age() > s:request.patience && empty(s:ale_times))
    let s:request = {}
  endif
endfunction

function! s:new_request(patience) abort
  return {'time': reltime(), 'patience': a:patience, 'overtaken': {}}
endfunction

function! s:age() abort
  return reltimefloat(reltime(s:request.time))
endfunction

function! s:note_command() abort
  let l:is_plugins = getcmdtype() ==# '@' || getcmdline() =~# '\v^\A*(sil\a*!?\s+)?(\u|call?>)'
  if l:is_plugins && getcmdline() !~# '\v^\A*(Selvage|ALE)' && selvage#room().seat && selvage#server#has_company()
    let s:request = s:new_request(s:COMMAND_SECONDS)
  endif
endfunction

function! s:ale_requests() abort
  let l:names = map(keys(get(g:, 'ale_fix_buffer_data', {})), '"fix " . v:val')
  for l:kind in ['rename', 'filerename', 'codefix']
    let l:requests = 'ale#' . l:kind . '#GetMap'
    let l:names += exists('*' . l:requests) ? map(keys(call(l:requests, [])), 'l:kind . v:val') : []
  endfor
  return l:names
endfunction

" ALE would write its result without autocommands, over what the room has put in the file.
function! s:take_over_saves() abort
  for [l:buffer, l:fix] in items(get(g:, 'ale_fix_buffer_data', {}))
    if l:fix.should_save && !empty(get(getbufvar(str2nr(l:buffer), 'selvage', {}), 'own_options'))
      let [l:fix.should_save, s:saves[l:buffer]] = [0, 1]
    endif
  endfor
endfunction

function! s:finish_fixes() abort
  call selvage#changes#flush_all('tool')
  for l:buffer in map(filter(keys(s:saves), '!has_key(g:ale_fix_buffer_data, v:val)'), 'str2nr(v:val)')
    call remove(s:saves, l:buffer)
    if getbufvar(l:buffer, '&modified')
      call selvage#write#quietly(l:buffer)
    endif
    if g:ale_enabled && ale#Var(l:buffer, 'lint_on_save')
      call ale#Queue(0, 'lint_file', l:buffer)
    endif
  endfor
endfunction
