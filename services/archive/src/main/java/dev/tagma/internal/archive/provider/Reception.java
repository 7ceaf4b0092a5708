package dev.tagma.internal.archive.provider;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.archive.Verb;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executor;

/** Takes owners' requests. How many wait is bounded by each owner's share of the transport. */
final class Reception implements Receiver {
  private final Map<Principal, Account> accounts;
  private final Executor workers;

  Reception(Map<Principal, Account> accounts, Executor workers) {
    this.accounts = accounts;
    this.workers = workers;
  }

  @Override
  public void opened(Link link) {}

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    workers.execute(() -> {
      try {
        link.send(answer(requireNonNull(accounts.get(link.peer())), new Decoder(message)));
      } catch (MalformedException e) {
        link.reject(String.valueOf(e.getMessage()));
      } finally {
        done.run();
      }
    });
  }

  @Override
  public void closed(Link link) {}

  private static byte[] answer(Account account, Decoder in) {
    long id = in.number();
    try {
      Encodable result = serve(account, Verb.read(in), in);
      in.end();
      return new Encoder().number(id).flag(true).value(result).toArray();
    } catch (IOException e) {
      return new Encoder().number(id).flag(false).text(Text.reason(e)).toArray();
    }
  }

  private static Encodable serve(Account account, Verb verb, Decoder in) throws IOException {
    return switch (verb) {
      case WRITE ->
        account.write(
            Name.read(in), in.array(Name.MAX_OBJECT_BYTES), in.number(), in.upTo(Offer.MAX_DISKS));
      case READ -> {
        Optional<Encodable> object =
            account.read(Name.read(in)).map(bytes -> out -> out.bytes(bytes));
        yield out -> out.optional(object);
      }
      case EXPIRY -> {
        long expiry = account.expiry(Name.read(in));
        yield out -> out.number(expiry);
      }
      case EXTEND -> account.extend(Name.read(in), in.number());
      case CHALLENGE -> account.challenge(Name.read(in), Digest.read(in)).orElseThrow();
      case SNAPSHOTS -> out -> out.list(account.snapshots());
      case OFFER -> account.offer().orElseThrow();
    };
  }
}
