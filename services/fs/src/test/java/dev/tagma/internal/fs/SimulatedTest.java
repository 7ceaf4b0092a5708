package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsClient.at;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Xdr;
import dev.tagma.internal.xdr.Span;
import dev.tagma.sim.Simulator;
import java.util.Optional;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;

class SimulatedTest extends FsTestBase {
  /** Only the root's handle is known beforehand, so the commands work on its entries. */
  @Test
  void replicasAgreeAndStayConsistentThroughFaults() {
    Simulator.of(FsService::new)
        .commands(random -> command(
            random, Procedure.CREATE, place(random).ints(0).then(Sattr.size(random.nextInt(9)))))
        .commands(random -> command(random, Procedure.MKDIR, place(random).then(Sattr.mode(0755))))
        .commands(random ->
            command(random, Procedure.SYMLINK, place(random).then(Sattr.mode(0)).text("target")))
        .commands(random -> command(random, Procedure.RENAME, place(random).then(place(random))))
        .commands(random -> command(
            random, random.nextBoolean() ? Procedure.REMOVE : Procedure.RMDIR, place(random)))
        .queries(random -> request(
            Procedure.READDIRPLUS,
            Optional.empty(),
            new Xdr().data(root).ints(0, 0, 0, 0, 4096, 4096)))
        .invariant(Fsck::check)
        .run(1, 3);
  }

  private Xdr place(RandomGenerator random) {
    return at(root, "name " + random.nextInt(5));
  }

  private static Bytes command(RandomGenerator random, Procedure procedure, Xdr arguments) {
    byte[] digest = new byte[CallId.DIGEST_BYTES];
    random.nextBytes(digest);
    return request(
        procedure, Optional.of(new CallId(random.nextInt(), Bytes.of(digest), false)), arguments);
  }

  private static Bytes request(Procedure procedure, Optional<CallId> id, Xdr arguments) {
    return new Request(procedure, User.NOBODY, id, Span.of(Bytes.of(arguments.toArray()))).encode();
  }
}
