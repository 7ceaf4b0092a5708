package dev.tagma.internal.archive.remote;

import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Opcode;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.archive.ProviderStatement;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/** The owner's client for a Tagma provider, over TLS with pinned keys. */
final class TagmaProvider implements Provider, Receiver {
  private static final ClientId SELF = new ClientId("owner");

  /**
   * How many times a request is sent before its call times out. A connection drops a message if the
   * owner's other processes have used up the byte budget that they all share.
   */
  private static final int ATTEMPTS = 3;

  private final ProviderConfig.Tagma config;
  private final Duration timeout;
  private final FixedTransport transport;
  private final AtomicLong ids = new AtomicLong();
  /** The replies that calls are waiting for, by request id. */
  private final Map<Long, CompletableFuture<Decoder>> pendingReplies = new ConcurrentHashMap<>();

  /**
   * The current connection. After a failed attempt to connect or a lost connection, this is a
   * failed future until a new connection opens, so that calls fail at once.
   */
  private volatile CompletableFuture<Link> link = new CompletableFuture<>();

  TagmaProvider(int index, ProviderConfig.Tagma config, TlsKey key, Duration timeout) {
    this.config = config;
    this.timeout = timeout;
    ServerId server = new ServerId(index);
    transport = new FixedTransport(
        Opcode.sharedConfig(
            "archive.yaml",
            Map.of(SELF, TlsKey.pin(key.certificate()), server, config.keys().tls())),
        SELF,
        key);
    transport.dial(server, config.address(), this, this::fail);
  }

  @Override
  public Optional<ProviderStatement> write(ObjectName name, byte[] bytes, long expiry)
      throws IOException {
    return Optional.of(call(
        Opcode.WRITE,
        out -> out.value(name).bytes(bytes).number(expiry).number(config.disksNeeded()),
        ProviderStatement::read));
  }

  @Override
  public Optional<byte[]> read(ObjectName name) throws IOException {
    return call(
        Opcode.READ, name, in -> in.optional(each -> each.array(ObjectName.MAX_OBJECT_BYTES)));
  }

  @Override
  public long expiry(ObjectName name) throws IOException {
    return call(Opcode.EXPIRY, name, Decoder::number);
  }

  @Override
  public ProviderStatement extend(ObjectName name, long expiry) throws IOException {
    return call(Opcode.EXTEND, out -> out.value(name).number(expiry), ProviderStatement::read);
  }

  @Override
  public Optional<ProviderStatement> challenge(ObjectName name, Digest challenge)
      throws IOException {
    return Optional.of(
        call(Opcode.CHALLENGE, out -> out.value(name).value(challenge), ProviderStatement::read));
  }

  @Override
  public Listing snapshots() throws IOException {
    return Listing.of(
        call(Opcode.SNAPSHOTS, out -> {}, in -> in.list(MAX_SNAPSHOTS, Digest::read)));
  }

  @Override
  public Optional<ProviderCapacity> capacity() throws IOException {
    return Optional.of(call(Opcode.CAPACITY, out -> {}, ProviderCapacity::read));
  }

  @Override
  public void close() {
    transport.close();
    fail("the connection was closed");
  }

  @Override
  public void opened(Link opened) {
    link.complete(opened);
    link = CompletableFuture.completedFuture(opened);
  }

  @Override
  public void received(Link from, byte[] message, MemoryPermit permit) {
    permit.release();
    Decoder in = new Decoder(message);
    Optional.ofNullable(pendingReplies.get(in.number())).ifPresent(reply -> reply.complete(in));
  }

  @Override
  public void closed(Link closed) {
    fail("the connection closed");
  }

  private void fail(String reason) {
    IOException failure = new IOException(reason);
    link.completeExceptionally(failure);
    link = CompletableFuture.failedFuture(failure);
    pendingReplies.values().forEach(reply -> reply.completeExceptionally(failure));
  }

  private <T> T call(Opcode opcode, Encodable arguments, Function<Decoder, T> result)
      throws IOException {
    long id = ids.getAndIncrement();
    CompletableFuture<Decoder> reply = new CompletableFuture<>();
    pendingReplies.put(id, reply);
    try {
      Decoder in =
          exchange(new Encoder().number(id).tag(opcode.code).value(arguments).toArray(), reply);
      if (!in.flag()) {
        throw new RefusedException(Text.printable(in.text(Opcode.MAX_REASON_BYTES)));
      }
      T value = result.apply(in);
      in.requireEnd();
      return value;
    } catch (MalformedException | ExecutionException e) {
      throw new IOException(Text.reason(e), e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted");
    } finally {
      pendingReplies.remove(id);
    }
  }

  private Decoder exchange(byte[] request, CompletableFuture<Decoder> reply)
      throws IOException, ExecutionException, InterruptedException {
    long millis = timeout.toMillis() / ATTEMPTS;
    for (int attempt = 1; ; attempt++) {
      try {
        link.get(millis, TimeUnit.MILLISECONDS).send(request);
        return reply.get(millis, TimeUnit.MILLISECONDS);
      } catch (TimeoutException e) {
        if (attempt == ATTEMPTS) {
          throw new IOException("it did not answer within " + timeout.toSeconds() + " s");
        }
      }
    }
  }
}
