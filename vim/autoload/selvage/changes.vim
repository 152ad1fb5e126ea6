" Reporting a buffer's changes with their cause, and undoing only the user's own.

" Versions are counted across buffers, so that an edit never fits a buffer that was opened again.
let s:version = 0
let s:is_filtering = 0

augroup selvage_changes
  autocmd!
  autocmd TextChangedI,TextChangedP,InsertLeave * call selvage#changes#flush(bufnr(), 'typing')
  autocmd InsertEnter,BufLeave * call selvage#changes#flush(bufnr())
  autocmd FilterReadPost * let s:is_filtering = 1
  autocmd SafeState * call selvage#changes#flush_all()
  autocmd SafeStateAgain * call selvage#changes#flush_all('unattended')
  autocmd BufEnter * call s:note_undo_state()
augroup END

function! selvage#changes#new_record(buffer) abort
  " `room_step` is the place in Vim's undo history of the room's latest edit, or -1 while unknown.
  let l:record = {'sharing': 'waiting', 'claim': v:null, 'own_options': {}, 'room_step': 0}
  call selvage#changes#advance(a:buffer, l:record)
  return l:record
endfunction

" Gives the buffer's present state a new version, which voids any edit that is on its way.
function! selvage#changes#advance(buffer, record) abort
  let s:version += 1
  let [a:record.version, a:record.state] = [s:version, s:state(a:buffer)]
  return {'buffer': a:buffer, 'version': s:version}
endfunction

function! selvage#changes#is_reported(buffer, record) abort
  return a:record.state == s:state(a:buffer)
endfunction

function! selvage#changes#text(buffer) abort
  return {'lines': getbufline(a:buffer, 1, '$'), 'is_terminated': getbufvar(a:buffer, '&endofline') ? v:true : v:false}
endfunction

function! selvage#changes#flush_all(...) abort
  let l:cause = a:000
  let l:changed = filter(selvage#room().seat ? selvage#buffers#synced() : [],
        \ {_, buffer -> call('selvage#changes#flush', [buffer] + l:cause)})
  if !empty(l:changed) && !empty(l:cause)
    call selvage#tools#note_change(1)
  endif
  if selvage#room().seat
    call selvage#tools#look_at_ale()
  endif
  let s:is_filtering = 0
endfunction

" Reports the buffer, and answers whether it had changed. An 'unattended' change came with no key,
" from a plugin.
function! selvage#changes#flush(buffer, ...) abort
  let l:record = getbufvar(a:buffer, 'selvage', {})
  if empty(l:record) || selvage#changes#is_reported(a:buffer, l:record) || !bufloaded(a:buffer)
    return
  endif
  let l:cause = a:0 ? a:1 : s:is_filtering ? 'tool' : mode() =~# '[iR]' ? 'typing' : 'command'
  if a:buffer == bufnr() && changenr() < l:record.room_step
    let l:cause = 'undo'
    call selvage#ui#tell("that undo would remove other people's text, so only your last change was undone")
  elseif l:cause ==# 'unattended' && mode(1) ==# 'n' && selvage#tools#is_overtaken(a:buffer)
    let l:cause = 'reload'
    call selvage#ui#warn("a plugin's edit came after others had changed the text, so it was left out; run it again")
  elseif l:cause ==# 'unattended'
    let l:cause = selvage#tools#is_ale_asking() ? 'tool' : 'unknown'
  else
    call selvage#tools#note_change(0)
  endif
  call selvage#changes#send(a:buffer, l:cause)
  return 1
endfunction

function! selvage#changes#send(buffer, cause) abort
  let l:change = selvage#changes#advance(a:buffer, getbufvar(a:buffer, 'selvage'))
  let l:step = a:buffer == bufnr() ? changenr() : -l:change.version
  call selvage#server#report('change',
        \ extend(l:change, {'text': selvage#changes#text(a:buffer), 'cause': a:cause, 'step': l:step}))
  if a:buffer == bufnr()
    call selvage#presence#publish()
  endif
endfunction

" Undoes or redoes the user's own steps. Outside a room, `key` does what it always does.
function! selvage#changes#step(what, key) abort
  let [l:count, l:record] = [v:count1, getbufvar('%', 'selvage', {})]
  if empty(l:record)
    execute 'normal!' l:count . a:key
    return
  endif
  call selvage#changes#flush(bufnr())
  let l:reply = selvage#server#await(a:what, extend(selvage#changes#advance(bufnr(), l:record), {'count': l:count}))
  if !has_key(l:reply, 'result')
    call selvage#ui#warn('the selvage process does not answer')
  elseif l:reply.result is v:null
    echo a:what ==# 'undo' ? 'Already at oldest change' : 'Already at newest change'
  else
    call selvage#apply#now(l:reply.result)
    setlocal modified
  endif
endfunction

function! s:state(buffer) abort
  return [getbufvar(a:buffer, 'changedtick'), getbufvar(a:buffer, '&endofline')]
endfunction

function! s:note_undo_state() abort
  if get(getbufvar('%', 'selvage', {}), 'room_step') < 0
    let b:selvage.room_step = changenr()
  endif
endfunction
