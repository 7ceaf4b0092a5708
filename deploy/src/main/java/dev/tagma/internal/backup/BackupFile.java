package dev.tagma.internal.backup;

import static dev.tagma.internal.codec.MalformedException.require;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntConsumer;
import java.util.zip.CRC32C;

/**
 * Reads and writes backup files. A file has a magic string and a format version, followed by
 * frames, each with its length and CRC-32C. The first frame is the {@link Header}, the following
 * frames hold the state's entries in key order, and an empty frame ends the file.
 */
public final class BackupFile {
  private static final byte[] MAGIC = "TAGMBAK".getBytes(US_ASCII);
  private static final int FORMAT = 1;
  /** A frame is ended once its entries reach this size. */
  private static final int FRAME_BYTES = 1 << 20;

  private static final int MAX_FRAME_BYTES = 64 << 20;
  /**
   * While a backup is loaded, entries are written to the store whenever they take this much memory.
   */
  private static final long FLUSH_BYTES = 16 << 20;

  /**
   * The first frame of a backup file, which says which cluster and checkpoint the state belongs to.
   *
   * @param certificate the signatures of f+1 replicas that have stored the checkpoint as stable, or
   *     an empty list if the state was computed from stopped replicas' disks
   */
  public record Header(ClusterConfig cluster, CheckpointId checkpoint, List<Signature> certificate)
      implements Encodable {
    static Header read(Decoder in) {
      return new Header(
          EpochChain.readFullEncoding(in), CheckpointId.read(in), Signature.readAll(in));
    }

    boolean hasValidCertificate() {
      return Signature.hasFPlusOneSigners(
          certificate, Ed25519Signatures.fastest(), cluster, SignatureDomain.STORED, checkpoint);
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(EpochChain.fullEncoding(cluster)).value(checkpoint).list(certificate);
    }
  }

  private interface BodyReader<T> {
    T read(Header header, DataInputStream in) throws IOException;
  }

  private BackupFile() {}

  /**
   * Writes a store's state into a new backup file, and syncs it. Only the file's owner can read it.
   */
  static void write(Path file, Header header, OrderedStore store) throws IOException {
    try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(
            Files.newOutputStream(Files.createFile(file, KeyFolder.SECRET_FILE))));
        OrderedStore.Reader reader = store.reader()) {
      out.write(MAGIC);
      out.write(FORMAT);
      writeFrame(out, header.encode());
      Iterator<Map.Entry<Bytes, Bytes>> entries =
          reader.scan(Bytes.EMPTY, Keyspace.SYSTEM.key(Bytes.EMPTY));
      while (entries.hasNext()) {
        Encoder frame = new Encoder();
        for (long bytes = 0; bytes < FRAME_BYTES && entries.hasNext(); ) {
          Map.Entry<Bytes, Bytes> entry = entries.next();
          frame.bytes(entry.getKey()).bytes(entry.getValue());
          bytes += entry.getKey().size() + entry.getValue().size();
        }
        writeFrame(out, frame.toArray());
      }
      writeFrame(out, new byte[0]);
    }
    Folders.sync(file);
  }

  /** Reads a backup file's header, and checks the header's certificate if it has one. */
  public static Header header(Path file) throws IOException {
    return read(file, (header, in) -> header);
  }

  /**
   * Loads a backup file into an empty store, and checks that the result has the checkpoint id and
   * the configuration in the expected header.
   *
   * @param progress receives the percentage that is done
   */
  static StoredState load(Path file, Header expected, OrderedStore store, IntConsumer progress)
      throws IOException {
    long size = Math.max(1, Files.size(file));
    return read(file, (header, in) -> {
      CheckpointId checkpoint = expected.checkpoint();
      StoredState state = StoredState.empty(store, checkpoint.slot(), checkpoint.history());
      Writes writes = new Writes();
      long unstored = 0;
      long done = 0;
      for (byte[] frame = readFrame(in); frame.length > 0; frame = readFrame(in)) {
        unstored += readEntries(new Decoder(frame), writes);
        if (unstored >= FLUSH_BYTES) {
          state.storePartial(writes);
          writes = new Writes();
          unstored = 0;
        }
        done += frame.length;
        progress.accept((int) Math.min(99, 100 * done / size));
      }
      require(in.read() < 0, "something follows its end");
      StoredState.NextCheckpoint whole =
          state.computeNext(checkpoint.slot(), checkpoint.history(), writes);
      require(whole.checkpoint().equals(checkpoint), "its entries do not add up to its state root");
      state.store(whole);
      require(
          holdsConfiguration(store, expected),
          "its state is another cluster's, or another epoch's");
      progress.accept(100);
      return state;
    });
  }

  /**
   * Returns whether the configuration in a state equals the one in a header. The state root covers
   * only the state's copy, so this check is what authenticates the header's copy, which a restore
   * relies on.
   */
  static boolean holdsConfiguration(OrderedStore store, Header header) {
    return store
        .get(SystemKeys.CONFIGURATION)
        .equals(Optional.of(Bytes.of(header.cluster().encode())));
  }

  /** Adds a frame's entries to a set of writes, and returns how many bytes of memory they take. */
  private static long readEntries(Decoder frame, Writes into) {
    long cost = 0;
    while (frame.remaining() > 0) {
      Bytes key = frame.bytes(MAX_FRAME_BYTES);
      Optional<Bytes> value = Optional.of(frame.bytes(MAX_FRAME_BYTES));
      require(
          Keyspace.SYSTEM.contains(key) || Keyspace.SERVICE.contains(key),
          "a key is not of the replicated state");
      into.set(key, value);
      cost += Writes.cost(key, value);
    }
    return cost;
  }

  private static <T> T read(Path file, BodyReader<T> bodyReader) throws IOException {
    if (!Files.isRegularFile(file)) {
      throw new ConfigException(file + " is not a file; name one that 'tagma backup' has written");
    }
    try (DataInputStream in =
        new DataInputStream(new BufferedInputStream(Files.newInputStream(file)))) {
      ConfigException.require(
          Arrays.equals(in.readNBytes(MAGIC.length), MAGIC),
          file + " is not a backup of a Tagma cluster");
      int format = in.readUnsignedByte();
      ConfigException.require(
          format == FORMAT,
          "%s has format %s, and this release reads %s; use the release that wrote it"
              .formatted(file, format, FORMAT));
      Header header = Decoder.decode(readFrame(in), Header::read);
      require(
          header.certificate().isEmpty() || header.hasValidCertificate(),
          "its certificate is false");
      return bodyReader.read(header, in);
    } catch (EOFException e) {
      throw new FatalException(file + " is damaged: it ends early", e);
    } catch (MalformedException e) {
      throw new FatalException(file + " is damaged: " + e.getMessage(), e);
    }
  }

  private static void writeFrame(DataOutputStream out, byte[] frame) throws IOException {
    out.writeInt(frame.length);
    out.writeInt(checksum(frame));
    out.write(frame);
  }

  private static byte[] readFrame(DataInputStream in) throws IOException {
    int length = in.readInt();
    int checksum = in.readInt();
    require(0 <= length && length <= MAX_FRAME_BYTES, "a frame has an impossible length");
    byte[] frame = new byte[length];
    in.readFully(frame);
    require(checksum(frame) == checksum, "a frame's checksum is wrong");
    return frame;
  }

  private static int checksum(byte[] frame) {
    CRC32C crc = new CRC32C();
    crc.update(frame);
    return (int) crc.getValue();
  }
}
