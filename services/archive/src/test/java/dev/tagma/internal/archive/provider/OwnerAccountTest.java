package dev.tagma.internal.archive.provider;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.ProofOfMisbehaviour;
import dev.tagma.internal.archive.ProviderStatement;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.owner.TestArchive;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class OwnerAccountTest extends ArchiveTestBase {
  private static final long QUOTA = 1 << 20;

  private final byte[] bytes = randomBytes(1, 100_001);
  private final ObjectName name = new ObjectName(ObjectName.Kind.SHARD, Digest.of(bytes));
  private List<Path> disks;
  private OwnerAccount account;
  private long tomorrow;

  @BeforeEach
  void open() throws IOException {
    disks =
        IntStream.range(0, 4).mapToObj(disk -> folder.resolve("disk-" + disk)).toList();
    account = new OwnerAccount(
        archive.key.ownerId(),
        disks,
        QUOTA,
        new StatementSigner(
            folder, Ed25519Signatures.fastest().signer(TestArchive.signingSecret(0)), archive),
        archive);
    tomorrow = ArchiveTime.now(archive) + ArchiveTime.DAY;
  }

  @Test
  void anyMDisksRestoreAnObjectAndAChallengeRepairsTheOthers() throws IOException {
    account.write(name, bytes, tomorrow, 2);
    for (int first = 0; first < 4; first++) {
      for (int second = 0; second < first; second++) {
        Files.delete(file(first));
        corruptLastByte(file(second));
        assertThat(account.read(name))
            .hasValueSatisfying(read -> assertThat(read).isEqualTo(bytes));
        assertThat(account.challenge(name, name.hash()).orElseThrow().expiry()).isEqualTo(tomorrow);
      }
    }
    for (int disk = 0; disk < 3; disk++) {
      corruptLastByte(file(disk));
    }
    assertThat(account.challenge(name, name.hash()).orElseThrow().admitsLoss()).isTrue();
  }

  @Test
  void aSecondWriteLowersNeitherRedundancyNorExpiryEvenOfADamagedObject() throws IOException {
    account.write(name, bytes, tomorrow, 1);
    account.write(name, bytes, 1, 4);
    for (int disk = 0; disk < 4; disk++) {
      corruptLastByte(file(disk));
    }
    assertThat(account.write(name, bytes, 1, 4).expiry()).isEqualTo(tomorrow);
    for (int disk = 0; disk < 3; disk++) {
      Files.delete(file(disk));
    }
    assertThat(account.read(name)).isPresent();
  }

  @Test
  void theQuotaCountsEveryDiskOutlivesARestartAndIsFreedByExpiry() throws IOException {
    account.write(name, bytes, tomorrow, 1);
    byte[] large = randomBytes(2, 200_000);
    ObjectName other = new ObjectName(ObjectName.Kind.SHARD, Digest.of(large));
    open();
    assertThatThrownBy(() -> account.write(other, large, tomorrow, 1))
        .hasMessage("the owner's quota of 1M is used up");
    account.write(name, bytes, tomorrow, 1);
    Path tempFile = Files.createFile(file(0).resolveSibling(name.hash() + DiskArray.TEMP_SUFFIX));

    archive.passDays(1);
    account.deleteExpired(ArchiveTime.now(archive));
    assertThat(account.read(name)).isPresent();
    assertThat(tempFile).doesNotExist();
    archive.passDays(2);
    account.deleteExpired(ArchiveTime.now(archive));
    assertThat(account.capacity().orElseThrow().used()).isZero();
    account.write(other, large, tomorrow, 1);
  }

  @Test
  void aClockThatJumpsAheadDeletesNothingEarlyEvenAcrossARestart() throws IOException {
    AtomicLong ahead = new AtomicLong();
    Clock jumping = new Clock() {
      @Override
      public long wallMillis() {
        return archive.wallMillis() + ahead.get();
      }

      @Override
      public long elapsedMillis() {
        return archive.elapsedMillis();
      }
    };
    DeletionClock running = new DeletionClock(folder, jumping);
    account.write(name, bytes, tomorrow + 9 * ArchiveTime.DAY, 1);
    ahead.set(TimeUnit.DAYS.toMillis(400));
    account.deleteExpired(running.now());
    DeletionClock restarted = new DeletionClock(folder, jumping);
    archive.passDays(9);
    account.deleteExpired(restarted.now());
    assertThat(account.read(name)).isPresent();

    ahead.set(0);
    archive.passDays(3);
    account.deleteExpired(restarted.now());
    assertThat(account.read(name)).isEmpty();
  }

  @Test
  void damageToAHeaderNeverMakesAnObjectExpire() throws IOException {
    account.write(name, bytes, tomorrow + 100 * ArchiveTime.DAY, 3);
    byte[] intact = Files.readAllBytes(file(0));
    archive.passDays(5);
    for (int at = 0; at < PartHeader.HEADER_BYTES; at++) {
      byte[] damaged = intact.clone();
      damaged[at] = (byte) ~damaged[at];
      Files.write(file(0), damaged);
      account.deleteExpired(ArchiveTime.now(archive));
      assertThat(account.read(name)).isPresent();
    }
  }

  @Test
  void aWriteSkipsAnUnwritableDiskIfEnoughOthersRemain() throws IOException {
    Files.createFile(disks.get(0));
    assertThatThrownBy(() -> account.write(name, bytes, tomorrow, 5))
        .hasMessage("disks-needed is 5, and it has 4");
    assertThat(account.write(name, bytes, tomorrow).orElseThrow().expiry()).isEqualTo(tomorrow);
    byte[] other = randomBytes(2, 10);
    assertThatThrownBy(() -> account.write(
            new ObjectName(ObjectName.Kind.SHARD, Digest.of(other)), other, tomorrow, 4))
        .hasMessage("too few of its disks can be written");
  }

  @Test
  void aClockThatIsSetBackYieldsNoProofOfMisbehaviourEvenAcrossARestart() throws IOException {
    ProviderStatement loss = account.extend(name, tomorrow);
    assertThat(loss.admitsLoss()).isTrue();
    for (int restarts = 0; restarts < 2; restarts++) {
      archive.passDays(-1);
      ProofOfMisbehaviour proof = new ProofOfMisbehaviour(
          Ed25519Signatures.fastest().publicKey(TestArchive.signingSecret(0)),
          new ProviderStatement.Subject(archive.key.ownerId(), name),
          loss,
          account.write(name, bytes, loss.timeMillis() / 1000 + ArchiveTime.DAY),
          Bytes.EMPTY);
      assertThat(proof.provenMisbehaviour()).isEmpty();
      open();
    }
    Files.writeString(folder.resolve(StatementSigner.FILE), "TAGMA LAST LOSS 2 1\n");
    assertThatThrownBy(this::open).hasMessageContaining("is damaged, or of a later release");
  }

  @Test
  void anObjectOfAnotherFormatIsNeitherAdmittedLostNorOverwritten() throws IOException {
    byte[] later = writeObjectWithAFileOfFormatTwo();

    assertThatThrownBy(() -> account.challenge(name, name.hash()))
        .hasMessageContaining("has format 2");
    assertThatThrownBy(() -> account.write(name, bytes, tomorrow))
        .hasMessageContaining("has format 2");
    assertThat(file(0)).hasBinaryContent(later);
  }

  @Test
  void anObjectOfAnotherFormatIsKeptAndStopsNeitherAStartNorTheDeletionOfOthers()
      throws IOException {
    byte[] later = writeObjectWithAFileOfFormatTwo();
    List<ObjectName> others = new ArrayList<>();
    for (int seed = 2; seed < 10; seed++) {
      byte[] other = randomBytes(seed, 10);
      others.add(new ObjectName(ObjectName.Kind.SHARD, Digest.of(other)));
      account.write(others.get(others.size() - 1), other, tomorrow);
    }

    open();
    archive.passDays(3);
    account.deleteExpired(ArchiveTime.now(archive));

    for (ObjectName other : others) {
      assertThat(account.read(other)).isEmpty();
    }
    assertThat(file(0)).hasBinaryContent(later);
    assertThat(file(1)).exists();
  }

  /** Writes the object, changes its file on disk 0 to format 2, and returns that file's bytes. */
  private byte[] writeObjectWithAFileOfFormatTwo() throws IOException {
    account.write(name, bytes, tomorrow, 4);
    byte[] later = Files.readAllBytes(file(0));
    later[7] = 2;
    CRC32C checksum = new CRC32C();
    checksum.update(later, 0, PartHeader.HEADER_BYTES - 4);
    ByteBuffer.wrap(later).putInt(PartHeader.HEADER_BYTES - 4, (int) checksum.getValue());
    Files.write(file(0), later);
    return later;
  }

  private Path file(int disk) {
    return disks
        .get(disk)
        .resolve("shards/" + name.hash().toString().substring(0, 2) + "/" + name.hash());
  }
}
