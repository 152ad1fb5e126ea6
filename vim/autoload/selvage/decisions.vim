" Proposals and conflicts. Each answer to one is a key, its meaning, and what it asks of the server.

let s:PROPOSAL_ANSWERS = [
      \ ['a', 'approve', {-> ['approve', {'always': v:false}]}],
      \ ['A', 'approve, and always for these paths', {-> ['approve', {'always': v:true}]}],
      \ ['r', 'reject', {-> ['reject', {'reason': input('Reason (optional): ')}]}]]
let s:CONFLICT_ANSWERS = [
      \ ['t', 'take', {-> ['answer_conflict', {'take': v:true}]}],
      \ ['d', 'dismiss', {-> ['answer_conflict', {'take': v:false}]}]]

function! selvage#decisions#review(id) abort
  call s:choose('proposal', a:id, selvage#room().proposals, function('s:show_patch'))
endfunction

function! selvage#decisions#conflicts(id) abort
  call s:choose('conflict', a:id, selvage#room().conflicts, function('s:show_sides'))
endfunction

function! s:choose(kind, id, pending, show) abort
  let l:pending = filter(copy(a:pending), {_, item -> empty(a:id) || item.id ==# a:id})
  if empty(l:pending)
    return selvage#ui#tell(empty(a:id) ? printf('no %s is waiting', a:kind) : printf('no %s has that id', a:kind))
  endif
  call selvage#ui#choose(a:kind, map(copy(l:pending), 'v:val.line'), {index -> selvage#server#ask(a:kind,
        \ {'id': l:pending[index].id}, function(a:show, [l:pending[index]]))})
endfunction

function! s:show_patch(proposal, comparison) abort
  let l:keys = join(map(copy(s:PROPOSAL_ANSWERS), 'v:val[0] . ": " . v:val[1]') + ['q: decide later'], '   ')
  call selvage#ui#show('proposal', [l:keys, '', a:proposal.line, ''] + a:comparison.patch, 'diff')
  call s:offer(a:proposal.id, s:PROPOSAL_ANSWERS, [bufnr()])
endfunction

" The two texts side by side, in a tab of their own.
function! s:show_sides(conflict, comparison) abort
  let [l:file, l:buffers] = [a:comparison.files[0], []]
  for [l:name, l:text, l:is_absent, l:opening, l:title] in [
        \ ['kept', l:file.before, l:file.note ==# 'new', 'tab new', 'The file now.  d: dismiss, keeping this'],
        \ ['other', l:file.after, l:file.note ==# 'deleted', 'rightbelow vnew', 'The other side.  t: take  q: later']]
    let l:lines = l:is_absent ? ['(no file)'] : split(substitute(l:text, '\n$', '', ''), '\n', 1)
    call selvage#ui#scratch('conflict/' . l:name, l:lines, l:opening)
    let &l:statusline = l:title
    diffthis
    call s:offer(a:conflict.id, s:CONFLICT_ANSWERS, add(l:buffers, bufnr()))
  endfor
  silent! normal! G[c
  redraw
  call selvage#ui#tell(a:conflict.line)
endfunction

" Maps the answers in the current buffer. Any of them closes all of `buffers`.
function! s:offer(id, answers, buffers) abort
  let b:selvage_decision = {'id': a:id, 'answers': a:answers, 'buffers': a:buffers}
  for l:index in range(len(a:answers))
    execute printf('nnoremap <buffer> <nowait> %s <Cmd>call <SID>answer(%d)<CR>', a:answers[l:index][0], l:index)
  endfor
  nnoremap <buffer> <nowait> q <Cmd>call <SID>close(b:selvage_decision)<CR>
endfunction

function! s:answer(index) abort
  let l:decision = b:selvage_decision
  let [l:what, l:answer] = l:decision.answers[a:index][2]()
  call selvage#server#ask(l:what, extend(l:answer, {'id': l:decision.id}),
        \ {outcome -> [s:close(l:decision), selvage#ui#tell(outcome)]})
endfunction

function! s:close(decision) abort
  for l:buffer in a:decision.buffers
    execute 'silent! bwipeout' l:buffer
  endfor
endfunction
