fn main() -> std::process::ExitCode {
    casework::main()
}
