;;; selvage-lsp.el --- Keep buffers in a Selvage room  -*- lexical-binding: t -*-

;;; Commentary:

;; Written by `selvage setup emacs --write', which replaces it when run again.
;;
;; Eglot runs one server a buffer, and that place belongs to the language's own.  So this
;; talks to `selvage lsp' over a second connection, through the jsonrpc library that Eglot
;; also uses.  In a shared buffer, undo concerns only your own changes, and the room's edits
;; wait while another server works on the text.  M-x selvage lists what can be done.

;;; Code:

(require 'cl-lib)
(require 'jsonrpc)
(require 'project)
(require 'url-util)

(defvar selvage-command '("selvage" "lsp") "The program to start, and its arguments.")
(defvar selvage-options nil "A plist of initialization options, such as (:name \"Ada\").")

(defclass selvage--connection (jsonrpc-process-connection)
  ((root :initarg :root :reader selvage--root)
   (ready :initform nil :accessor selvage--ready)
   (seated :initform nil :accessor selvage--seated)
   (progress :initform nil :accessor selvage--progress)
   (notices :initform nil :accessor selvage--notices :documentation "Diagnostics, by URI.")))

(defvar selvage--connections nil)
(defvar selvage--caret nil)
(defvar selvage--applying nil "Whether the change being made is the room's.")
(defvar selvage--asking nil "Whether Emacs is waiting for a language server's answer.")
(defvar selvage--asked nil "Whether the command that is running has waited for one.")
(defvar-local selvage--server nil)
(defvar-local selvage--file nil "The file that `selvage--uri' names.")
(defvar-local selvage--shared nil "Whether the room has this buffer, and keeps its file up to date.")
(defvar-local selvage--mixed nil "Whether the room has ever edited this buffer.")
(defvar-local selvage--typed nil "Whether the user has changed the buffer since a change last ended.")
(defvar-local selvage--undone 0 "How many changes the last run of undos took back.")
(defvar-local selvage--owed 0 "How many of those this run has still to redo, or nil if it is Emacs's own.")
(defvar-local selvage--uri nil "What the server knows this buffer as, once it is told.")
(defvar-local selvage--version nil)
(defvar-local selvage--timer nil)
(dolist (name '(selvage--server selvage--uri selvage--file selvage--version selvage--timer
                selvage--shared selvage--mixed))
  (put name 'permanent-local t))
(put 'selvage--changed 'permanent-local-hook t)

;;;; Places

(defun selvage--file-uri (file)
  (concat "file://" (url-hexify-string (expand-file-name file) url-path-allowed-chars)))

(defun selvage--uri-file (uri)
  (decode-coding-string (url-unhex-string (string-remove-prefix "file://" uri) t) 'utf-8))

(defun selvage--width (character) (if (> character #xffff) 2 1))

(defun selvage--position (place)
  (save-excursion
    (save-restriction
      (widen)
      (goto-char place)
      (forward-line 0)
      (list :line (1- (line-number-at-pos))
            :character (cl-loop for at from (point) below place sum (selvage--width (char-after at)))))))

(defun selvage--place (position)
  (save-excursion
    (save-restriction
      (widen)
      (goto-char (point-min))
      (forward-line (plist-get position :line))
      (let ((column (plist-get position :character)))
        (while (and (> column 0) (not (eolp)))
          (cl-decf column (selvage--width (char-after)))
          (forward-char)))
      (point))))

(defun selvage--text () (save-restriction (widen) (buffer-substring-no-properties 1 (point-max))))

(defun selvage--buffers (server)
  (cl-remove-if-not (lambda (buffer) (eq server (buffer-local-value 'selvage--server buffer))) (buffer-list)))

(defun selvage--buffer (server uri)
  (cl-find uri (selvage--buffers server)
           :test #'equal :key (lambda (buffer) (buffer-local-value 'selvage--uri buffer))))

;;;; To the server

(defun selvage--notify (method document &rest params)
  (jsonrpc-notify selvage--server method `(:textDocument (:uri ,selvage--uri ,@document) ,@params)))

(defun selvage--flush ()
  "Tell the server all that it does not know of this buffer."
  (when (and selvage--server (selvage--ready selvage--server)
             (not (eql selvage--version (buffer-chars-modified-tick))))
    (setq selvage--version (buffer-chars-modified-tick))
    ;; A buffer that holds raw bytes cannot be written as JSON, and is not shared.
    (ignore-error wrong-type-argument
      (if selvage--uri
          (selvage--notify :textDocument/didChange `(:version ,selvage--version)
                           :contentChanges `[(:text ,(selvage--text))])
        (setq selvage--uri (selvage--file-uri buffer-file-name) selvage--file buffer-file-name)
        (selvage--notify :textDocument/didOpen
                         `(:version ,selvage--version :languageId "" :text ,(selvage--text)))))))

(defun selvage--changed (&rest _)
  (unless selvage--applying (setq selvage--typed t selvage--undone 0))
  (selvage--schedule))

(defun selvage--schedule ()
  "Report when the command ends, in a room.  Elsewhere there is no hurry."
  (when (and selvage--server (not selvage--timer))
    (setq selvage--timer
          (run-at-time (if (selvage--seated selvage--server) 0 2) nil #'selvage--report (current-buffer)))))

(defun selvage--report (buffer)
  (when (buffer-live-p buffer)
    (with-current-buffer buffer
      (setq selvage--timer nil)
      (selvage--flush)
      (when (and selvage--uri (selvage--seated selvage--server) (eq buffer (window-buffer))
                 (not (equal selvage--caret (cons buffer (point)))))
        (setq selvage--caret (cons buffer (point)))
        (jsonrpc-async-request selvage--server :textDocument/documentHighlight
                               `(:textDocument (:uri ,selvage--uri) :position ,(selvage--position (point))))))))

(defun selvage--saving ()
  (selvage--flush)
  (cond (selvage--shared
         ;; The answer means that Selvage will not write the file at the same moment.
         (let ((selvage--asking t))
           (ignore-error jsonrpc-error
             (jsonrpc-request selvage--server :textDocument/willSaveWaitUntil
                              `(:textDocument (:uri ,selvage--uri) :reason 1) :timeout 2))))
        (selvage--uri (selvage--notify :textDocument/willSave nil :reason 1))))

(defun selvage--saved ()
  (selvage--share selvage--shared)
  (selvage--flush)
  (when selvage--uri (selvage--notify :textDocument/didSave nil :text (selvage--text))))

(defun selvage--close ()
  (selvage--flush)
  (when selvage--uri (selvage--notify :textDocument/didClose nil))
  (selvage--forget))

(defun selvage--forget ()
  (when selvage--server (selvage--draw 'selvage nil) (selvage--draw 'selvage-notice nil))
  (selvage--share nil)
  (setq selvage--server nil selvage--uri nil selvage--version nil))

(defun selvage--open ()
  (when (and buffer-file-name (not (file-remote-p buffer-file-name)) enable-multibyte-characters
             (< (buffer-size) (* 8 1024 1024)) (executable-find (car selvage-command)))
    (unless (and selvage--server selvage--uri (equal selvage--file buffer-file-name))
      (selvage--close)
      (setq selvage--server (selvage--connect))
      (add-hook 'after-change-functions #'selvage--changed nil t)
      (selvage--flush))))

(defun selvage--killing ()
  "Close this buffer, and with a folder's last one a server that is in no room."
  (when-let* ((server selvage--server))
    (selvage--close)
    (unless (or (selvage--seated server) (selvage--progress server) (selvage--buffers server))
      (setq selvage--connections (delq server selvage--connections))
      (let ((inhibit-message t) (message-log-max nil))
        (delete-process (jsonrpc--process server))
        (jsonrpc-shutdown server t)))))

(defun selvage--exiting ()
  "Let each server in a room send the last keystroke, and stop a room that it hosts."
  (dolist (server (cl-remove-if-not #'selvage--seated selvage--connections))
    (ignore-errors
      (dolist (buffer (selvage--buffers server)) (with-current-buffer buffer (selvage--flush)))
      ;; `jsonrpc-request' waits for ever if its timer's `throw' goes astray, and Emacs must exit.
      (let* ((deadline (+ (float-time) 5))
             (answered (lambda (&rest _) (setq deadline 0))))
        (jsonrpc-async-request server :shutdown nil :success-fn answered :error-fn answered)
        (while (and (< (float-time) deadline) (jsonrpc-running-p server))
          (accept-process-output nil 0.02))))))

(defun selvage--connect ()
  (let* ((project (project-current))
         (root (expand-file-name (if project (project-root project) default-directory))))
    (or (cl-find-if (lambda (server) (string-prefix-p (selvage--root server) root))
                    (cl-remove-if-not (lambda (server) (or (selvage--seated server) (equal root (selvage--root server))))
                                      selvage--connections))
        (selvage--start root))))

(defun selvage--start (root)
  (let* ((name (generate-new-buffer-name (format "selvage %s" root)))
         (default-directory (if (file-directory-p root) root "/"))
         (server
          (make-instance
           'selvage--connection :name name :root root
           :request-dispatcher #'selvage--handle :notification-dispatcher #'selvage--handle
           :on-shutdown #'selvage--stopped
           ;; Without a log: messages carry whole texts, and the link.
           (if (< emacs-major-version 30) :events-buffer-scrollback-size :events-buffer-config)
           (if (< emacs-major-version 30) 0 '(:size 0))
           :process (lambda ()
                      (make-process :name name :command selvage-command :connection-type 'pipe :noquery t
                                    :coding 'utf-8-emacs-unix
                                    :stderr (get-buffer-create (format "*%s stderr*" name)))))))
    (push server selvage--connections)
    (jsonrpc-async-request
     server :initialize
     `(:processId ,(emacs-pid) :rootUri ,(selvage--file-uri root) :clientInfo (:name "Emacs")
       :initializationOptions (:strictEdits t :ownsUndo t :followsDisk t :followsMoves t ,@selvage-options)
       :capabilities (:workspace (:applyEdit t :inlayHint (:refreshSupport t)) :window (:workDoneProgress t)))
     :timeout nil
     :success-fn (lambda (_)
                   (jsonrpc-notify server :initialized (make-hash-table))
                   (setf (selvage--ready server) t)
                   (dolist (buffer (selvage--buffers server)) (with-current-buffer buffer (selvage--flush)))))
    server))

(defun selvage--stopped (server)
  (dolist (buffer (selvage--buffers server)) (with-current-buffer buffer (selvage--forget)))
  (when (memq server selvage--connections)
    (setq selvage--connections (delq server selvage--connections))
    (message "Selvage stopped. M-x selvage-restart merges what you type meanwhile")))

;;;; From the server

(defun selvage--handle (server method params)
  (pcase method
    ('workspace/applyEdit (selvage--apply server (aref (plist-get (plist-get params :edit) :documentChanges) 0)))
    ('workspace/inlayHint/refresh (selvage--refresh server))
    ('textDocument/publishDiagnostics
     (setf (alist-get (plist-get params :uri) (selvage--notices server) nil t #'equal)
           (append (plist-get params :diagnostics) nil))
     (selvage--draw-notices server))
    ('selvage/sharing
     (when-let* ((buffer (selvage--buffer server (plist-get params :uri))))
       (with-current-buffer buffer (selvage--share (eq t (plist-get params :isShared))))
       (selvage--draw-notices server)))
    ('selvage/moved (selvage--move server (plist-get params :oldUri) (plist-get params :newUri)))
    ('window/showMessage (message "%s" (plist-get params :message)) nil)
    ('window/showDocument (selvage--show params))
    ('$/progress (setf (selvage--progress server) (plist-get (plist-get params :value) :message))
                 (force-mode-line-update t))))

(defun selvage--share (shared)
  "While the buffer is SHARED it has whatever its file has, so Emacs need not ask about the file."
  (cond (shared (clear-visited-file-modtime))
        ((and selvage--shared buffer-file-name) (set-visited-file-modtime)))
  (setq selvage--shared shared))

(defun selvage--move (server old new)
  "Give a buffer the name that its file now has, and change nothing else."
  (when-let* ((buffer (selvage--buffer server old)))
    (with-current-buffer buffer
      (selvage--flush)
      (let ((change-major-mode-with-file-name nil) (create-lockfiles nil))
        (setq selvage--uri new selvage--file (selvage--uri-file new))
        (set-visited-file-name selvage--file t t))
      (selvage--share selvage--shared)
      '(:applied t))))

(defun selvage--waiting (request &rest arguments)
  "Keep the room's edits out from a REQUEST until its command ends.
A formatter, a rename or a code action answers for the text that it was asked about."
  (if (selvage--connection-p (car arguments))
      (apply request arguments)
    (when this-command (setq selvage--asked t))
    (let ((selvage--asking t)) (apply request arguments))))

(defun selvage--busy-p ()
  (or selvage--asking selvage--asked completion-in-region-mode (bound-and-true-p company-candidates)))

(defun selvage--apply (server change)
  "Make an edit, unless the buffer has left the version that it is for."
  (let* ((document (plist-get change :textDocument))
         (buffer (selvage--buffer server (plist-get document :uri))))
    (with-current-buffer (or buffer (current-buffer))
      (when buffer (selvage--flush))
      (if (or (not (and buffer (eql selvage--version (plist-get document :version)))) (selvage--busy-p))
          '(:applied :json-false)
        (let ((edits (mapcar (lambda (edit)
                               (let ((range (plist-get edit :range)))
                                 (list (selvage--place (plist-get range :start))
                                       (selvage--place (plist-get range :end))
                                       (plist-get edit :newText))))
                             (plist-get change :edits)))
              (selvage--applying t) (inhibit-read-only t) (inhibit-quit t) (create-lockfiles nil) deactivate-mark)
          (cl-letf (((symbol-function 'userlock--ask-user-about-supersession-threat) #'ignore))
            (save-excursion
              (save-restriction
                (widen)
                (atomic-change-group
                  (pcase-dolist (`(,start ,end ,text) (nreverse edits))
                    (goto-char start)
                    (delete-region start end)
                    (insert text)))))))
        ;; Undoing through that edit would remove it, and what lies beyond it has the wrong places.
        (when (consp buffer-undo-list) (setq buffer-undo-list nil))
        (setq selvage--mixed t)
        (selvage--flush)
        '(:applied t)))))

(defun selvage--refresh (server)
  (setf (selvage--seated server) t)
  (dolist (buffer (selvage--buffers server))
    (with-current-buffer buffer
      (selvage--flush)
      (when selvage--uri
        (jsonrpc-async-request
         server :textDocument/inlayHint
         `(:textDocument (:uri ,selvage--uri)
           :range (:start (:line 0 :character 0) :end ,(selvage--position (1+ (buffer-size)))))
         :success-fn (lambda (hints)
                       (when (buffer-live-p buffer) (with-current-buffer buffer (selvage--draw-hints hints)))))))))

(defun selvage--draw (kind labels)
  "Show LABELS, each a position and a string, in place of the last ones of this KIND."
  (save-restriction
    (widen)
    (remove-overlays nil nil kind t)
    (pcase-dolist (`(,position . ,label) labels)
      (let* ((place (selvage--place position)) (overlay (make-overlay place place)))
        (overlay-put overlay kind t)
        (overlay-put overlay 'after-string (propertize label 'cursor t))))))

(defun selvage--draw-hints (hints)
  (selvage--draw 'selvage (mapcar (lambda (hint)
                                    (cons (plist-get hint :position)
                                          (propertize (plist-get hint :label) 'face 'highlight)))
                                  hints)))

(defun selvage--draw-notices (server)
  (dolist (buffer (selvage--buffers server))
    (with-current-buffer buffer
      (selvage--draw 'selvage-notice
                     (mapcar (lambda (notice)
                               (cons `(:line ,(plist-get (plist-get (plist-get notice :range) :start) :line)
                                       :character ,most-positive-fixnum)
                                     (propertize (concat "  " (plist-get notice :message)) 'face 'warning)))
                             (cdr (assoc selvage--uri (selvage--notices server)))))))
  (force-mode-line-update t))

(defun selvage--show (params)
  (let* ((file (selvage--uri-file (plist-get params :uri)))
         ;; Following someone must not run what a file's local variables say.
         (buffer (or (find-buffer-visiting file) (let ((enable-local-variables :safe)) (find-file-noselect file)))))
    ;; The current buffer is not the user's here, so `minibufferp' would not tell.
    (unless (active-minibuffer-window)
      (pop-to-buffer-same-window buffer)
      (when-let* ((start (plist-get (plist-get params :selection) :start)))
        (goto-char (selvage--place start))))
    '(:success t)))

;;;; Undo

(defun selvage--before-command ()
  "End a change where Emacs would: at any command but more of the same typing."
  (when (and selvage--shared selvage--typed
             (not (and (eq this-command last-command) (symbolp this-command)
                       (string-match-p "self-insert\\|delete.*char" (symbol-name this-command)))))
    (setq selvage--typed nil)
    (selvage--flush)
    (jsonrpc-async-request selvage--server :workspace/executeCommand
                           `(:command "selvage.endChange" :arguments [,selvage--uri]))))

(defun selvage--after-command ()
  (unless (active-minibuffer-window) (setq selvage--asked nil))
  (selvage--schedule))

(defun selvage--step (command)
  "Have the room undo or redo one change, and go there.  Return nil if there is none."
  (let ((place (let ((selvage--asking t)) (selvage--run command selvage--uri))))
    (when (consp place) (goto-char (selvage--place place)))
    (not (eq place :json-false))))

(defun selvage--undo (undo &optional count)
  "In a shared buffer, have the room do what UNDO would, to the user's own changes only."
  (if (not selvage--shared)
      (funcall undo count)
    ;; As in Emacs, a new run of undos first takes back the last run.
    (unless (eq last-command 'undo)
      (setq selvage--owed (if undo-no-redo 0 selvage--undone) selvage--undone 0))
    (dotimes (_ (if (numberp count) count 1))
      (cond ((and (> (or selvage--owed 0) 0) (selvage--step "selvage.redo")) (cl-decf selvage--owed))
            ((and (or selvage--owed selvage--mixed) (selvage--step "selvage.undo"))
             (setq selvage--owed 0 selvage--undone (1+ selvage--undone) pending-undo-list t))
            ;; What is left was written before the room started.
            ((not selvage--mixed)
             (let ((last-command (unless selvage--owed last-command))) (funcall undo 1))
             (setq selvage--owed nil))))
    (setq this-command 'undo)))

(defun selvage--undo-only (undo &optional count)
  (let ((undo-no-redo t)) (selvage--undo undo count)))

(defun selvage--redo (redo &optional count)
  "In a shared buffer, have the room do what REDO would."
  (if (not (and selvage--shared selvage--mixed))
      (funcall redo count)
    (dotimes (_ (if (numberp count) count 1))
      (when (selvage--step "selvage.redo") (setq selvage--undone (max 0 (1- selvage--undone)))))))

;;;; Commands

(defun selvage--ask (method params)
  (selvage--flush)
  (jsonrpc-request (or selvage--server (user-error "Selvage works in buffers that visit a file")) method params))

(defun selvage--run (command &rest arguments)
  (selvage--ask :workspace/executeCommand `(:command ,command :arguments ,(vconcat arguments))))

(defun selvage ()
  "Choose what to do in the room: go to someone, send the region and more."
  (interactive)
  (let* ((start (selvage--position (if (use-region-p) (region-beginning) (point))))
         (end (selvage--position (if (use-region-p) (region-end) (point))))
         (actions (selvage--ask :textDocument/codeAction
                                `(:textDocument (:uri ,selvage--uri) :range (:start ,start :end ,end)
                                  :context (:diagnostics []))))
         (choices (or (mapcar (lambda (action) (cons (plist-get action :title) (plist-get action :command))) actions)
                      (user-error "No room here; try M-x selvage-host or M-x selvage-join")))
         (command (cdr (assoc (completing-read "Do: " choices nil t) choices))))
    (apply #'selvage--run (plist-get command :command) (append (plist-get command :arguments) nil))))

(defun selvage-host () "Share this folder." (interactive) (selvage--run "selvage.host"))
(defun selvage-leave () "Leave the room." (interactive) (selvage--run "selvage.leave"))
(defun selvage-join (link) "Join the room at LINK." (interactive (list (read-passwd "Link: ")))
       (selvage--run "selvage.join" link))
(defun selvage-say (text) "Say TEXT to the room." (interactive "sSay: ") (selvage--run "selvage.say" text))
(defun selvage-undo () "Undo my last change only." (interactive) (selvage--step "selvage.undo"))
(defun selvage-redo () "Redo my last change." (interactive) (selvage--step "selvage.redo"))

(defun selvage-who ()
  "Say who last changed this line."
  (interactive)
  (let ((hover (selvage--ask :textDocument/hover
                             `(:textDocument (:uri ,selvage--uri) :position ,(selvage--position (point))))))
    (message "%s" (or (plist-get (plist-get hover :contents) :value) "Nobody has changed this line in the room"))))

(defun selvage-restart ()
  "Connect every file's buffer that is not connected."
  (interactive)
  (dolist (buffer (buffer-list)) (with-current-buffer buffer (selvage--open))))

(defun selvage--mode-line ()
  (when selvage--server
    (let* ((notices (mapcan (lambda (file) (copy-sequence (cdr file))) (selvage--notices selvage--server)))
           (conflicts (cl-count "conflict" notices :test #'equal :key (lambda (notice) (plist-get notice :code)))))
      (when-let* ((state (or (selvage--progress selvage--server)
                             (and (> conflicts 0) (format "%d conflict%s" conflicts (if (> conflicts 1) "s" ""))))))
        (format " [Selvage: %s]" (string-replace "%" "%%" state))))))

(dolist (hook '(find-file-hook after-revert-hook after-set-visited-file-name-hook)) (add-hook hook #'selvage--open))
(add-hook 'before-revert-hook #'selvage--close)
(add-hook 'kill-buffer-hook #'selvage--killing)
(add-hook 'kill-emacs-hook #'selvage--exiting)
(add-hook 'before-save-hook #'selvage--saving 90)
(add-hook 'after-save-hook #'selvage--saved)
(add-hook 'pre-command-hook #'selvage--before-command)
(add-hook 'post-command-hook #'selvage--after-command)
(dolist (request '(jsonrpc-request lsp-request)) (advice-add request :around #'selvage--waiting))
(advice-add 'undo :around #'selvage--undo)
(advice-add 'undo-tree-undo :around #'selvage--undo-only)
(dolist (redo '(undo-redo undo-tree-redo)) (advice-add redo :around #'selvage--redo))
(add-to-list 'mode-line-misc-info '(:eval (selvage--mode-line)))
(selvage-restart)

(provide 'selvage-lsp)
;;; selvage-lsp.el ends here
