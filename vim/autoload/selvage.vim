" The room, as the server last described it.

let s:NO_ROOM = {'seat': 0, 'root': '', 'status': '', 'is_live': v:false, 'is_hosting': 0, 'name': '',
      \ 'following': v:null, 'pause': v:null, 'people': [], 'proposals': [], 'conflicts': []}
let s:NOTES = {'waiting': 'waiting for the text', 'unlisted': 'not in the room', 'read_only': 'read-only'}

let s:room = s:NO_ROOM
let s:On_entry = v:null

function! selvage#room() abort
  return s:room
endfunction

" Has a function called once the hosting or joining that is under way has succeeded.
function! selvage#on_entry(action) abort
  let s:On_entry = a:action
endfunction

" The room in one line, for 'statusline'. It is empty outside a room.
function! selvage#statusline() abort
  if empty(s:room.status)
    return ''
  endif
  let l:record = getbufvar('%', 'selvage', {})
  let l:pieces = [
        \ s:room.is_live ? get(s:NOTES, get(l:record, 'sharing', ''), '') : matchstr(s:room.status, '^[^:]*'),
        \ empty(s:room.pause) ? '' : 'paused',
        \ get(l:record, 'claim', ''),
        \ empty(s:room.proposals) ? '' : len(s:room.proposals) . ' to review',
        \ empty(s:room.conflicts) ? '' : len(s:room.conflicts) . (len(s:room.conflicts) > 1 ? ' conflicts' : ' conflict'),
        \ empty(s:room.following) ? '' : 'following ' . s:room.following,
        \ join(map(s:room.people[:5], 'v:val.name'), ', ')]
  return trim('Selvage ' . join(filter(l:pieces, '!empty(v:val)'), ' | '))
endfunction

function! selvage#take_room(room) abort
  let [l:earlier, s:room] = [s:room, a:room]
  if l:earlier.seat != s:room.seat
    call selvage#buffers#change_seat(1)
    if s:room.seat && s:On_entry isnot v:null
      call s:On_entry()
    elseif s:room.seat
      call selvage#ui#tell('in the room of ' . fnamemodify(s:room.root, ':~'))
    endif
  endif
  if l:earlier.is_live != s:room.is_live
    call selvage#buffers#keep_swap_files()
  endif
  if s:room.seat || empty(s:room.status)
    let s:On_entry = v:null
  endif
  for l:proposal in s:new(s:room.proposals, l:earlier.proposals)[-1:]
    call selvage#ui#warn(l:proposal.line . '; see :SelvageReview')
  endfor
  for l:conflict in s:new(s:room.conflicts, l:earlier.conflicts)[-1:]
    call selvage#ui#warn(l:conflict.line . '; see :SelvageConflicts')
  endfor
  if !empty(s:room.pause) && s:room.pause isnot# l:earlier.pause
    call selvage#ui#warn('paused: ' . s:room.pause . '; see :SelvageResume')
  endif
  call selvage#ui#draw_indicator()
  if exists('#User#SelvageRoom')
    doautocmd <nomodeline> User SelvageRoom
  endif
endfunction

" The server has gone without a word, so it may lack what was last typed.
function! selvage#lose_room() abort
  let s:room = s:NO_ROOM
  call selvage#buffers#change_seat(0)
  call selvage#ui#draw_indicator()
endfunction

function! s:new(items, earlier) abort
  return filter(copy(a:items), {_, item -> index(a:earlier, item) < 0})
endfunction
