package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsClient.NFS;
import static dev.tagma.internal.nfs.testing.NfsClient.at;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.DuplicateRequestCache;
import dev.tagma.internal.fs.store.KeyKind;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Xdr;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the service's duplicate request cache, with xids that are counted in either byte order. */
@ParameterizedClass(name = "little-endian xids: {0}")
@ValueSource(booleans = {false, true})
class DuplicateRequestCacheTest extends FsTestBase {
  private final Bytes file = nfs.create(root, "f", 0644);
  private final byte[] write;
  private final byte[] reply;

  DuplicateRequestCacheTest(boolean littleEndian) {
    nfs.setLittleEndianXids(littleEndian);
    write = nfs.encode(NFS, 7, new Xdr().data(file).hyper(0).ints(3, 2).text("old"));
    reply = server.apply(write);
    nfs.write(file, 0, Bytes.utf8("new"));
  }

  @Test
  void aLateRetransmissionGetsTheFirstResultAndDoesNotRunAgain() {
    for (int i = 2;
        i < DuplicateRequestCache.BUCKETS * DuplicateRequestCache.RESULTS_PER_BUCKET;
        i++) {
      nfs.setAttributes(root, Sattr.timesNow());
    }
    server.tx.now.addAndGet(DuplicateRequestCache.MAX_RESULT_AGE.toMillis());

    assertThat(server.apply(write)).isEqualTo(reply);
    assertThat(content()).isEqualTo("new");
    assertThat(server.tx.scan(KeyKind.RESULT.prefix())).hasSize(DuplicateRequestCache.BUCKETS);
  }

  @Test
  void anIdenticalCallRunsAgainOnceTheCachedResultHasExpired() {
    server.tx.now.addAndGet(DuplicateRequestCache.MAX_RESULT_AGE.toMillis() + 1);
    server.apply(write);
    assertThat(content()).isEqualTo("old");
  }

  @Test
  void anotherCallWithTheSameXidRuns() {
    write[write.length - 2] = 'e';
    server.apply(write);
    assertThat(content()).isEqualTo("ole");
  }

  @Test
  void anErrorResultIsCachedToo() {
    byte[] remove = nfs.encode(NFS, 12, at(root, "g"));
    byte[] errorReply = server.apply(remove);
    nfs.create(root, "g", 0644);

    assertThat(server.apply(remove)).isEqualTo(errorReply);
    assertThat(nfs.names(root)).contains("g");
  }

  private String content() {
    return nfs.read(file, 0, 3).toUtf8();
  }
}
