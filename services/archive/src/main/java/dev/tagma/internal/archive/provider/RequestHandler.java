package dev.tagma.internal.archive.provider;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Opcode;
import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executor;

/**
 * The handler that decodes owners' requests, runs each against the owner's account on a worker
 * thread, and sends the reply. The queue of waiting requests is bounded, because the transport
 * limits how many bytes of each owner's requests may be unanswered.
 */
final class RequestHandler implements Receiver {
  private final Map<Principal, OwnerAccount> accounts;
  private final Executor workers;

  RequestHandler(Map<Principal, OwnerAccount> accounts, Executor workers) {
    this.accounts = accounts;
    this.workers = workers;
  }

  @Override
  public void opened(Link link) {}

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    workers.execute(() -> {
      try {
        link.send(answer(requireNonNull(accounts.get(link.peer())), new Decoder(message)));
      } catch (MalformedException e) {
        link.reject(String.valueOf(e.getMessage()));
      } finally {
        permit.release();
      }
    });
  }

  @Override
  public void closed(Link link) {}

  private static byte[] answer(OwnerAccount account, Decoder in) {
    long id = in.number();
    try {
      Encodable result = serve(account, Opcode.read(in), in);
      in.requireEnd();
      return new Encoder().number(id).flag(true).value(result).toArray();
    } catch (IOException e) {
      return new Encoder().number(id).flag(false).text(Text.reason(e)).toArray();
    }
  }

  private static Encodable serve(OwnerAccount account, Opcode opcode, Decoder in)
      throws IOException {
    return switch (opcode) {
      case WRITE ->
        account.write(
            ObjectName.read(in),
            in.array(ObjectName.MAX_OBJECT_BYTES),
            in.number(),
            in.upTo(ProviderCapacity.MAX_DISKS));
      case READ -> {
        Optional<Encodable> object =
            account.read(ObjectName.read(in)).map(bytes -> out -> out.bytes(bytes));
        yield out -> out.optional(object);
      }
      case EXPIRY -> {
        long expiry = account.expiry(ObjectName.read(in));
        yield out -> out.number(expiry);
      }
      case EXTEND -> account.extend(ObjectName.read(in), in.number());
      case CHALLENGE -> account.challenge(ObjectName.read(in), Digest.read(in)).orElseThrow();
      case SNAPSHOTS -> out -> out.list(account.snapshots().hashes());
      case CAPACITY -> account.capacity().orElseThrow();
    };
  }
}
