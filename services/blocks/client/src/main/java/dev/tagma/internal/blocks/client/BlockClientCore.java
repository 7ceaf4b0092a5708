package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.NumberedMessage;
import dev.tagma.internal.blocks.coding.BlockCoder;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * The state that all of a block client's operations share: the links to the servers, the running
 * operations, and the requests that await replies. It pairs replies with requests, resends
 * requests, and drives the operations' timeouts.
 */
public final class BlockClientCore implements Receiver {
  public static final long TICK_MILLIS = 20;

  private static final long RESEND_MILLIS = 2_000;

  final CodeParameters codeParams;
  final BlockCoder coder;
  final Clock clock;
  final ServerRanking ranking;
  final long timeoutMillis;

  private final RateLimitedLogger warnings;
  private final long createdAt;
  private final Map<Integer, Link> links = new TreeMap<>();
  private final Map<Integer, String> whyUnreachable = new HashMap<>();
  private final Set<QuorumOperation<?>> operations = new LinkedHashSet<>();
  private final Map<Long, PendingRequest> pendingRequests = new LinkedHashMap<>();
  private long nextId;
  private boolean closed;

  /**
   * A request that awaits its reply. It is sent again whenever its server reconnects, and at
   * growing intervals.
   */
  final class PendingRequest {
    final int server;
    final BlockRequest request;
    final long askedAt = clock.elapsedMillis();
    private final long id = nextId++;
    private final Consumer<BlockReply> then;
    private long resendAt = askedAt + RESEND_MILLIS;

    PendingRequest(int server, BlockRequest request, Consumer<BlockReply> then) {
      this.server = server;
      this.request = request;
      this.then = then;
    }

    void ask() {
      pendingRequests.put(id, this);
      send();
    }

    void cancel() {
      pendingRequests.remove(id);
    }

    private void send() {
      Link link = links.get(server);
      if (link != null) {
        link.send(new NumberedMessage<>(id, request).encode());
      }
    }
  }

  public BlockClientCore(CodeParameters codeParams, Clock clock, long timeoutMillis) {
    this.codeParams = codeParams;
    this.clock = clock;
    this.timeoutMillis = timeoutMillis;
    coder = new BlockCoder(codeParams);
    ranking = new ServerRanking(codeParams, clock);
    warnings = new RateLimitedLogger(BlockClientCore.class, clock);
    createdAt = clock.elapsedMillis();
  }

  @Override
  public void opened(Link link) {
    int server = index(link);
    links.put(server, link);
    whyUnreachable.remove(server);
    pendingRequests.values().stream()
        .filter(each -> each.server == server)
        .forEach(PendingRequest::send);
    tick();
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    permit.release();
    NumberedMessage<BlockReply> reply;
    try {
      reply = NumberedMessage.decode(message, in -> BlockReply.read(in, codeParams));
    } catch (MalformedException e) {
      ranking.recordFault(index(link));
      link.reject(String.valueOf(e.getMessage()));
      return;
    }
    PendingRequest pending = pendingRequests.get(reply.id());
    if (pending != null && pending.server == index(link)) {
      pending.cancel();
      pending.then.accept(reply.message());
    }
  }

  @Override
  public void closed(Link link) {
    if (links.remove(index(link), link)) {
      List.copyOf(operations).forEach(operation -> operation.onDisconnected(index(link)));
    }
  }

  /** Records why there is no link to a server, for use in failure messages. */
  public void cannotReach(int server, String reason) {
    whyUnreachable.put(server, reason);
  }

  /**
   * Checks the operations' timeouts, and resends overdue requests. It must be called every
   * {@link #TICK_MILLIS} milliseconds.
   */
  public void tick() {
    List.copyOf(operations).forEach(QuorumOperation::tick);
    long now = clock.elapsedMillis();
    for (PendingRequest pending : pendingRequests.values()) {
      // A link drops messages when its queue is full, so a request is repeated 2 s, 4 s, 8 s and so
      // on after it was first sent.
      if (now >= pending.resendAt) {
        pending.resendAt = 2 * now - pending.askedAt;
        pending.send();
      }
    }
  }

  /** Fails all running operations. Operations that are started later fail too. */
  public void close() {
    closed = true;
    tick();
  }

  boolean isClosed() {
    return closed;
  }

  void add(QuorumOperation<?> operation) {
    operations.add(operation);
  }

  void remove(QuorumOperation<?> operation) {
    operations.remove(operation);
  }

  /**
   * Returns whether every server has either connected or been found unreachable, or else
   * {@code graceMillis} have passed since the client was created.
   */
  boolean hasTriedAllServers(long graceMillis) {
    return links.size() + whyUnreachable.size() >= codeParams.servers()
        || clock.elapsedMillis() >= createdAt + graceMillis;
  }

  Set<Integer> connected() {
    return links.keySet();
  }

  /** Returns why a server has not answered, in words for a failure message. */
  String whySilent(int server) {
    return links.containsKey(server)
        ? "it does not answer"
        : whyUnreachable.getOrDefault(server, "it is not connected");
  }

  /**
   * Logs that a server has done something that no correct server with a sound disk does, and ranks
   * the server behind the others.
   */
  void reportFault(int server, String fault) {
    ranking.recordFault(server);
    warnings.warn("server " + server + " " + fault);
  }

  private static int index(Link link) {
    return ((ServerId) link.peer()).index();
  }
}
