export type { CheckAnswer, CheckedCall, CheckedMessage, CheckInput, CheckModule } from './features/checks/check.js'
