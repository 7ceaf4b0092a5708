package dev.tagma.internal.fs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.testing.Prerequisite;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Applies the same random operations to the file system and to a local directory, and compares
 * every result and error. When the test runs as root, it acts as three different users.
 */
@Tag("long")
class LocalDirectoryTest extends FsTestBase {
  private static final int STEPS = 100 * Integer.getInteger("tagma.seeds", 100);
  private static final List<String> NAMES = List.of(
      "a",
      "b",
      "A",
      "two words",
      " ",
      "-rf",
      "файл",
      "文件",
      "\u00e9",
      "e\u0301",
      "🙂",
      "n".repeat(255),
      "界".repeat(85),
      "界".repeat(85) + "x");

  /**
   * The modes to choose from. None has the set-group-ID bit without the group's execute bit,
   * because versions of Linux treat that combination differently.
   */
  private static final List<Integer> MODES = List.of(
      0777, 0777, 0777, 0755, 0775, 0666, 0644, 0750, 0700, 0711, 0555, 0070, 0, 01777, 02777,
      02775, 04755, 06777);

  private final Set<String> outcomes = new HashSet<>();
  private final List<String> paths = new ArrayList<>();
  private Random random;
  private Process local;
  private SyscallEmulator remote;

  /** The users to act as. Each array holds a uid, a gid and any supplementary groups. */
  private List<int[]> users;

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void resultsAndErrorsAgree(int seed, @TempDir Path folder) throws Exception {
    Prerequisite.assumeInstalled("python3", "python3");
    random = new Random(seed);
    local = new ProcessBuilder(
            "python3",
            Path.of(getClass().getResource("/local.py").toURI()).toString(),
            folder.toString())
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .start();
    try {
      int[] own = Stream.of(local.inputReader(UTF_8).readLine().split(" ", -1))
          .mapToInt(Integer::parseInt)
          .toArray();
      users = own[0] == 0
          ? List.of(own, new int[] {1001, 100}, new int[] {1002, 101, 100})
          : List.of(own);
      remote = new SyscallEmulator(nfs, nfs.as(own[0], own[1]).mkdir(root, "top", 0777));
      for (int step = 1; step <= STEPS; step++) {
        step();
        if (step % 500 == 0) {
          checkConsistency();
          paths.removeIf(path -> !compare(own, "stat", path));
          for (String path : paths) {
            compare(own, "list", path);
            compare(own, "read", path, 0, 1 << 20);
          }
        }
      }
    } finally {
      local.outputWriter(UTF_8).close();
      local.waitFor();
    }
    assertThat(outcomes)
        .contains(
            "rename ok",
            "rename EINVAL",
            "rename ENOTEMPTY",
            "rename EISDIR",
            "rename ENOTDIR",
            "rmdir ok",
            "rmdir ENOTEMPTY",
            "unlink EISDIR",
            "link ok",
            "link EPERM",
            "create ENAMETOOLONG",
            "create EEXIST",
            "create EACCES",
            "write ok",
            "read ok",
            "readlink ok");
  }

  private void step() {
    int[] user = any(users);
    String old = oldPath();
    String fresh = newPath();
    boolean made = switch (random.nextInt(12)) {
      case 0 ->
        compare(user, any(List.of("create", "create", "overwrite", "mkfifo")), fresh, any(MODES));
      case 1 -> compare(user, "mkdir", fresh, any(MODES));
      case 2 -> compare(user, "symlink", fresh, "no where/" + random.nextInt(1000));
      case 3 -> compare(user, "link", old, fresh);
      case 4, 5 -> compare(user, "rename", old, fresh);
      default -> {
        compareRandomOperation(user, old);
        yield false;
      }
    };
    if (made && !paths.contains(fresh)) {
      paths.add(fresh);
    }
    if (!compare(users.get(0), "stat", old)) {
      paths.remove(old);
    }
  }

  /** Compares one random operation on a path that creates no new name. */
  private void compareRandomOperation(int[] user, String path) {
    switch (random.nextInt(14)) {
      case 0, 1, 2 -> compare(user, "unlink", path);
      case 3 -> compare(user, "rmdir", path);
      case 4, 5 -> compare(user, "chmod", path, any(MODES));
      case 6 -> compare(user, "chown", path, any(users)[0], any(users)[1]);
      case 7 -> compare(user, "truncate", path, randomOffset());
      case 8, 9, 10 ->
        compare(
            user,
            "write",
            path,
            randomOffset(),
            1 + random.nextInt(9_000),
            "x" + random.nextInt(1000));
      case 11 -> compare(user, "read", path, randomOffset(), 1 + random.nextInt(50_000));
      case 12 ->
        compare(user, "times", path, random.nextInt(1 << 30), random.nextInt(1_000_000_000));
      default -> compare(user, any(List.of("list", "readlink", "touch")), path);
    }
  }

  /**
   * Runs an operation as a user on both the local directory and the file system, and asserts that
   * the outcomes are equal. Returns whether the operation succeeded.
   */
  private boolean compare(int[] user, Object... operation) {
    List<String> words = Stream.of(operation).map(String::valueOf).toList();
    String who = IntStream.of(user).mapToObj(Integer::toString).collect(Collectors.joining(" "));
    nfs.as(user[0], user[1], Arrays.copyOfRange(user, 2, user.length));
    try {
      local
          .outputWriter(UTF_8)
          .append(who + "\t" + String.join("\t", words) + "\n")
          .flush();
      String expected = local.inputReader(UTF_8).readLine();
      assertThat(remote.run(user[0], words)).as("%s as %s", words, who).isEqualTo(expected);
      outcomes.add(words.get(0) + " " + expected.split(" ", -1)[0]);
      return expected.startsWith("ok");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Returns a path that usually exists already. */
  private String oldPath() {
    return paths.isEmpty() || random.nextInt(10) == 0 ? any(NAMES) : any(paths);
  }

  /**
   * Returns a path for a new file: a child of an existing path, a sibling of it, or that path
   * itself. The result stays below the kernel's limit on the length of a path.
   */
  private String newPath() {
    String old = oldPath();
    int choice = random.nextInt(10);
    if (choice < 6 && old.getBytes(UTF_8).length < 1_500) {
      return old + "/" + any(NAMES);
    }
    return choice < 8 ? old.substring(0, old.lastIndexOf('/') + 1) + any(NAMES) : old;
  }

  /**
   * Returns a random file offset, which half of the time is within one byte of a block boundary.
   */
  private int randomOffset() {
    return random.nextBoolean()
        ? random.nextInt(100_000)
        : Math.max(0, random.nextInt(5) * FileBlocks.BLOCK_BYTES + random.nextInt(3) - 1);
  }

  private <T> T any(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
