export interface Project {
  name: string;
  /** The folder, relative to the home. */
  path: string;
  /** The folder and the program, as absolute paths. */
  folder: string;
  program: string;
  args: string[];
  makefile: string;
  main: string;
  language: string;
  modified: string;
}

/** What a project's page offers its panels. It is one object for as long as the page is shown. */
export interface Workbench {
  /** The project as of the last build. */
  readonly project: Project;
  /** Saves every changed file and runs make. If that fails, the page shows why. */
  build(): Promise<boolean>;
  /** Shows a file in the editor. Its path is relative to the home, or an absolute one in the project's folder. */
  open(path: string, line?: number): void;
}
