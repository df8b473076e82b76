# Failures of a network or service, which a later attempt may not meet.
log_policies:
  - name: Network error
    pattern: "Temporary failure in name resolution|Name or service not known|Network is unreachable|No route to host\
      |Max retries exceeded with url|ConnectionRefusedError: |Connection aborted\\.|Connection broken: |RemoteDisconnected\
      |ChunkedEncodingError|EndpointConnectionError|ServerDisconnectedError|ClientPayloadError|SSLEOFError\
      |exceptions\\.ConnectionError|httpx\\.(Connect|Read|RemoteProtocol)Error|We couldn't connect to|ConnectionError: Couldn't reach\
      |LocalEntryNotFoundError: |StatusCode\\.UNAVAILABLE|UNAVAILABLE: (Socket closed|failed to connect)"
    unless: '^\s*raise '
    kind: transient
    hint: A host could not be reached. Retry, and keep a local copy of what the job downloads.
    examples:
      match: ['socket.gaierror: [Errno -3] Temporary failure in name resolution']
      ignore: ["    raise RemoteDisconnected('Remote end closed connection without response')"]

  - name: Service error
    pattern: "\\b5\\d\\d Server Error|429 Client Error|HTTP Error (5\\d\\d|429)|Server error '5\\d\\d |429 Too Many Requests\
      |503 Service Unavailable|502 Bad Gateway|An error occurred \\((SlowDown|InternalError|ServiceUnavailable|Throttling\\w*|5\\d\\d)\\)\
      |Please reduce your request rate|RateLimitError: |exceptions\\.(ServiceUnavailable|TooManyRequests)"
    kind: transient
    hint: A service failed or throttled the job. Retry later, and have one rank download for all.
    examples:
      match: ['HfHubHTTPError: 503 Server Error: Service Unavailable for url: https://huggingface.co/api/models']
      ignore: ['HfHubHTTPError: 404 Client Error: Not Found for url']

  - name: Timeout
    pattern: "Read timed out|Connection timed out|TimeoutError: |exceptions\\.(Read|Connect)Timeout|httpx\\.(Read|Connect|Write|Pool)Timeout|socket\\.timeout:\
      |DataLoader timed out after|Run initialization has timed out"
    unless: 'Rendezvous|Max retries exceeded|DistNetworkError|^\s*(raise|except) '
    kind: transient
    hint: Something answered too slowly. Retry, or allow it more time.
    examples:
      match: ['TimeoutError: [Errno 110] Connection timed out']
      ignore: ['    except TimeoutError:']

  - name: Storage error
    pattern: "Stale file handle|\\[Errno 5\\] Input/output error|Transport endpoint is not connected|Remote I/O error\
      |Cannot send after transport endpoint shutdown|nfs: server \\S+ not responding"
    kind: transient
    hint: A filesystem stopped answering. Retry, and check its servers and this mount.
    examples:
      match: ['OSError: [Errno 116] Stale file handle']
      ignore: ['nfs: server store1 OK']

  - name: Port in use
    pattern: '[Aa]ddress already in use|EADDRINUSE'
    kind: transient
    hint: Another process holds the port. Derive the master port from the job id.
    examples:
      match: ['RuntimeError: The server socket has failed to bind to [::]:29500 (errno: 98 - Address already in use).']
      ignore: ['MASTER_PORT=29500']
