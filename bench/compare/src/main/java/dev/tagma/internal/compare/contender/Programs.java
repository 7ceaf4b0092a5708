package dev.tagma.internal.compare.contender;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Finds installed programs, and the versions of programs and of checkouts. */
public final class Programs {
  private static final Pattern VERSION = Pattern.compile("\\d+\\.\\d+\\.\\d+");

  private Programs() {}

  public static boolean isOnPath(String program) {
    return Stream.of(Objects.toString(System.getenv("PATH"), "").split(File.pathSeparator, -1))
        .map(folder -> Path.of(folder, program))
        .anyMatch(file -> Files.isRegularFile(file) && Files.isExecutable(file));
  }

  /** Returns the first version number that a program's {@code --version} prints. */
  static String version(Workspace workspace, String program)
      throws IOException, InterruptedException {
    Child child = workspace.start(program, List.of(program, "--version"));
    Matcher version = VERSION.matcher(child.finish(Child.TIMEOUT));
    if (!version.find()) {
      throw child.failure("printed no version");
    }
    return version.group();
  }

  /** Returns the commit of a folder, if that folder is the top of a Git checkout. */
  static Optional<String> commit(Workspace workspace, Path checkout)
      throws IOException, InterruptedException {
    if (!Files.exists(checkout.resolve(".git")) || !isOnPath("git")) {
      return Optional.empty();
    }
    return Optional.of(workspace
        .start("git", List.of("git", "-C", checkout.toString(), "rev-parse", "--short=7", "HEAD"))
        .finish(Child.TIMEOUT)
        .strip());
  }
}
