package dev.tagma.internal.archive.remote;

import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.archive.Verb;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/** A Tagma provider, over TLS with pinned keys. */
final class TagmaProvider implements Provider, Receiver {
  private static final ClientId SELF = new ClientId("owner");

  /** A link drops a message when the owner's other processes have filled their common share. */
  private static final int ATTEMPTS = 3;

  private final Site.Tagma site;
  private final Duration timeout;
  private final FixedTransport transport;
  private final AtomicLong ids = new AtomicLong();
  private final Map<Long, CompletableFuture<Decoder>> waiting = new ConcurrentHashMap<>();

  /** It fails while the last attempt to connect has. */
  private volatile CompletableFuture<Link> link = new CompletableFuture<>();

  TagmaProvider(int index, Site.Tagma site, TlsKey key, Duration timeout) {
    this.site = site;
    this.timeout = timeout;
    ServerId server = new ServerId(index);
    transport = new FixedTransport(
        Verb.terms(
            "archive.yaml",
            Map.of(SELF, TlsKey.pin(key.certificate()), server, site.keys().tls())),
        SELF,
        key);
    transport.dial(server, site.address(), this, this::fail);
  }

  @Override
  public Optional<Statement> write(Name name, byte[] bytes, long expiry) throws IOException {
    return Optional.of(call(
        Verb.WRITE,
        out -> out.value(name).bytes(bytes).number(expiry).number(site.disksNeeded()),
        Statement::read));
  }

  @Override
  public Optional<byte[]> read(Name name) throws IOException {
    return call(Verb.READ, name, in -> in.optional(each -> each.array(Name.MAX_OBJECT_BYTES)));
  }

  @Override
  public long expiry(Name name) throws IOException {
    return call(Verb.EXPIRY, name, Decoder::number);
  }

  @Override
  public Statement extend(Name name, long expiry) throws IOException {
    return call(Verb.EXTEND, out -> out.value(name).number(expiry), Statement::read);
  }

  @Override
  public Optional<Statement> challenge(Name name, Digest challenge) throws IOException {
    return Optional.of(
        call(Verb.CHALLENGE, out -> out.value(name).value(challenge), Statement::read));
  }

  @Override
  public List<Digest> snapshots() throws IOException {
    return call(Verb.SNAPSHOTS, out -> {}, in -> in.list(MAX_SNAPSHOTS, Digest::read));
  }

  @Override
  public Optional<Offer> offer() throws IOException {
    return Optional.of(call(Verb.OFFER, out -> {}, Offer::read));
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
  public void received(Link from, byte[] message, Runnable done) {
    done.run();
    Decoder in = new Decoder(message);
    Optional.ofNullable(waiting.get(in.number())).ifPresent(reply -> reply.complete(in));
  }

  @Override
  public void closed(Link closed) {
    fail("the connection closed");
  }

  private void fail(String reason) {
    IOException failure = new IOException(reason);
    link.completeExceptionally(failure);
    link = CompletableFuture.failedFuture(failure);
    waiting.values().forEach(reply -> reply.completeExceptionally(failure));
  }

  private <T> T call(Verb verb, Encodable arguments, Function<Decoder, T> result)
      throws IOException {
    long id = ids.getAndIncrement();
    CompletableFuture<Decoder> reply = new CompletableFuture<>();
    waiting.put(id, reply);
    try {
      Decoder in =
          exchange(new Encoder().number(id).tag(verb.code).value(arguments).toArray(), reply);
      if (!in.flag()) {
        throw new Refusal(Text.printable(in.text(Verb.MAX_REASON_BYTES)));
      }
      T value = result.apply(in);
      in.end();
      return value;
    } catch (MalformedException | ExecutionException e) {
      throw new IOException(Text.reason(e), e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted");
    } finally {
      waiting.remove(id);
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
